import type { Config } from '../../config/config.ts';
import { projectOrDefault } from '../../config/project.ts';
import type { TaskRequest } from '../../request/request.ts';
import { resolveEngine } from '../../request/settings.ts';
import { askForModels } from '../../task/plan/model-catalog.ts';
import { messageOf } from '../../text/user-error.ts';
import { nameSome } from '../../text/wording.ts';
import { fetchContext, levelOf } from './fetching.ts';
import type { Finding } from './finding.ts';

/** Asks each agent for its models, as a proposal does. Of several agents, one that cannot answer is only noted. */
export async function* checkCatalogs(
  ids: string[],
  flags: TaskRequest & { pull?: boolean },
  config: Config,
  signal: AbortSignal,
): AsyncGenerator<Finding> {
  const settings = resolveEngine(flags, config);
  const place = { ...fetchContext(flags, config, signal), settings, project: projectOrDefault(flags, config), config };
  for (const agent of ids) {
    const check = `models: ${agent}`;
    try {
      const offers = await askForModels({ agent }, place);
      yield { check, level: 'ok', text: nameSome(offers.map(({ id }) => id)) || 'it offers no choice' };
    } catch (error) {
      const level = levelOf(error);
      yield { check, level: level === 'failed' && ids.length > 1 ? 'note' : level, text: messageOf(error) };
    }
  }
}
