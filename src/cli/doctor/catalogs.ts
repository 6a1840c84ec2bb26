import type { Config } from '../../config/config.ts';
import { projectOrDefault } from '../../config/project.ts';
import { resolveEngine } from '../../config/settings.ts';
import type { TaskFlags } from '../../config/task-flags.ts';
import { messageOf } from '../../schema/user-error.ts';
import { nameSome } from '../../schema/wording.ts';
import { askForModels } from '../../task/model-catalog.ts';
import { fetchContext, levelOf } from './fetching.ts';
import type { Finding } from './finding.ts';

/** Asks each agent for its models, as a proposal does. Of several agents, one that cannot answer is only noted. */
export async function* checkCatalogs(
  ids: string[],
  flags: TaskFlags & { pull?: boolean },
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
