import { loadConfig } from '../../config/config.ts';
import type { TaskResult } from '../../schema/task-state.ts';
import { findLink, handOver, planLink, reasonToSkip } from '../../slurm/chain.ts';
import { taskFolder } from '../../store/task-folder.ts';
import { printError } from '../../terminal/output.ts';
import { messageOf } from '../../text/user-error.ts';
import { runPlan } from './run-plan.ts';

/** What the script of `codeflower submit` runs. */
export async function jobCommand(directory: string, flags: { config?: string; json?: boolean }): Promise<void> {
  const link = await findLink(taskFolder(directory), process.env.SLURM_JOB_ID);
  const passOn = async (result?: TaskResult): Promise<void> => {
    const news = await handOver(link, result).catch(
      (error: unknown) => `The later jobs stay as they are. ${messageOf(error)}`,
    );
    if (news) printError(news);
  };
  try {
    const reason = await reasonToSkip(link);
    if (!reason) {
      const plan = await planLink(link, await loadConfig(flags.config));
      await runPlan(plan, flags.json ? 'json' : 'raw', passOn);
      return;
    }
    printError(`Task ${link.task.id} does not go on: ${reason}.`);
  } catch (error) {
    await passOn();
    throw error;
  }
  await passOn();
}
