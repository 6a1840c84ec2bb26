import { agentIds, chooseAgent } from '../agents/catalog.ts';
import type { Config } from '../config/config.ts';
import { readPreferences } from '../config/preferences.ts';
import { pinSource } from '../git/source.ts';
import { resolveEngine } from '../request/settings.ts';
import { prepareRun } from '../runs/prepare-run.ts';
import { UserError } from '../text/user-error.ts';
import type { Work } from './read-proposal.ts';
import type { ProposalRequest } from './request.ts';

/** Fixes all that a request leaves to preferences, the environment or the state of the checkout. */
export async function settleWork(
  request: ProposalRequest,
  repository: string,
  project: string,
  config: Config,
): Promise<Work> {
  const preferred = await withPreferences(repository, config);
  if ('plan' in request) return { run: await prepareRun(request.plan, { state: project }, preferred) };
  const { code: [folder, second] = [], clone, include, sandbox } = request.task;
  const agent = chooseAgent(request.task.agent ?? preferred.agent, config);
  const { model, effort } = preferred.agents?.[agent] ?? {};
  const { engine, image } = resolveEngine({ engine: sandbox?.engine, image: sandbox?.image }, config);
  const task = {
    ...request.task,
    agent,
    model: request.task.model ?? model,
    effort: request.task.effort ?? effort,
    sandbox: { ...sandbox, engine, image },
  };
  if (include && !clone)
    throw new UserError('"include" names files for a private clone. Set "clone", or leave it out.');
  if (!clone) return { task };
  if (!folder || second) throw new UserError('"clone" needs exactly one folder in "code": the repository.');
  const source = await pinSource({ folder, uncommitted: true, include });
  return { task: { ...task, code: [source.repository] }, source };
}

/** The config, with the project's and the personal preferences over its choices of agent, model and effort. */
export async function withPreferences(repository: string, config: Config): Promise<Config> {
  const { preferredProvider, providers } = await readPreferences(repository, config);
  const agents = agentIds(config).map((id) => [id, { ...config.agents?.[id], ...providers[id] }] as const);
  return { ...config, agent: preferredProvider ?? config.agent, agents: Object.fromEntries(agents) };
}
