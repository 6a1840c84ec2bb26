import { standingOf } from '../cluster/standing.ts';
import type { Config } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { UserError } from '../schema/user-error.ts';
import { shellWord } from '../schema/wording.ts';
import { locateTask } from '../task/continued-task.ts';

/** Refuses a `--continue` of a task that a job is going to take up. */
export async function refuseQueued(flags: TaskFlags, config: Config): Promise<void> {
  if (!flags.continue) return;
  const { id, state, job, directory } = await standingOf(locateTask(flags.continue, flags, config));
  if (state === 'queued') {
    throw new UserError(
      `Task ${id} is queued as job ${job?.id}. Wait for it, or run "codeflower cancel ${shellWord(directory)}".`,
    );
  }
}
