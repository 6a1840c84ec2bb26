import { agentOf } from '../../agents/catalog.ts';
import { choose, findChoice, notOffered, plainChoices } from '../../agents/choices.ts';
import { UserError } from '../../text/user-error.ts';
import { type AgentChoice, type CatalogPlace, knownModels } from './model-catalog.ts';

type Wish = AgentChoice & { effort?: string | undefined };

/** Refuses a model or an effort that its agent does not offer, and names those that it does. No model runs. */
export async function checkModels(participants: Record<string, Wish>, place: CatalogPlace): Promise<void> {
  for (const [name, wish] of Object.entries(participants).filter(([, { model, effort }]) => model ?? effort)) {
    await checkWish(wish, place).catch((error: unknown) => {
      throw error instanceof UserError
        ? new UserError(`${name} (${wish.agent}): ${error.message}`, error.exitCode)
        : error;
    });
  }
}

async function checkWish(wish: Wish, place: CatalogPlace): Promise<void> {
  const { model, effort } = wish;
  const { service, unlistedModels } = agentOf(wish.agent, place.config, model);
  const offers = (await knownModels(wish, { ...place, includesHidden: true })).map((offer) => ({
    ...offer,
    names: [offer.name, offer.id.slice(offer.id.indexOf('/') + 1)],
  }));
  const usual = offers.find(({ isDefault }) => isDefault);
  const listed = model === undefined ? usual : findChoice(model, offers);
  // On a cloud, the owner of a deployment has named it.
  if (model !== undefined && !listed && !service?.cloud && !unlistedModels?.test(model))
    throw notOffered(
      'model',
      model,
      offers.filter(({ isHidden }) => !isHidden),
    );
  if (effort === undefined) return;
  // The agent does not know a model of config.yaml's, and gives it the efforts of its default.
  const isServed = listed?.efforts.length === 0 && place.config.agents?.[wish.agent]?.models?.includes(listed.id);
  const { efforts } = (isServed ? usual : (listed ?? usual)) ?? {};
  choose(`effort for ${model ?? 'its default model'} called`, effort, plainChoices(efforts));
}
