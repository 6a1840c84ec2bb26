import { isProposalName, locateProposal } from '../runs/proposals/proposal-folder.ts';
import { type Proposal, readProposal } from '../runs/proposals/read-proposal.ts';
import { UserError } from '../schema/user-error.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { locateTask } from '../task/continued-task.ts';
import type { CallContext } from './tool.ts';

export function proposalNamed(id: string, { flags, config }: CallContext): Proposal {
  return readProposal(locateProposal(id, flags, config));
}

/** A task or a run. A proposal's ID stands for what it has started. */
export function workNamed(id: string, context: CallContext): TaskFolder {
  if (!isProposalName(id)) return locateTask(id, context.flags, context.config);
  const { started } = proposalNamed(id, context);
  if (!started) throw new UserError(`Proposal ${id} has not been started. Call codeflower_start_run.`);
  return started;
}
