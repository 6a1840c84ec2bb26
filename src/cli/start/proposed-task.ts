import { loadConfig } from '../../config/config.ts';
import { proposalFolder, readProposal } from '../../proposals/proposal.ts';
import { requestOf } from '../../proposals/request.ts';
import { hasBegun, refuseUnaccepted } from '../../proposals/start-proposal.ts';
import { planTask } from './plan-task.ts';
import { runPlan } from './run-plan.ts';
import { submitCommand } from './submit.ts';

/** What `startProposal` starts for a plain task, whose folder it has made. */
export async function proposedTaskCommand(directory: string, given: { config?: string }): Promise<void> {
  const proposal = readProposal(proposalFolder(directory));
  refuseUnaccepted(proposal);
  const { work, started } = proposal;
  if (!('task' in work) || !started || hasBegun(started)) return;
  const config = await loadConfig(given.config);
  const flags = { ...(await requestOf(work.task, started.project, config)), ...given, continue: started.directory };
  if (work.task.slurm) return submitCommand([], flags);
  const plan = await planTask(undefined, flags, config);
  await runPlan(plan, 'json', { isDetached: true });
}
