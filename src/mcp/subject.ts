import { searchScope } from '../config/project.ts';
import { isProposalName, listProposals } from '../proposals/proposal-folder.ts';
import { type Proposal, readProposal } from '../proposals/read-proposal.ts';
import { tasksWithId } from '../store/find-task.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { UserError } from '../text/user-error.ts';
import type { CallContext } from './tool.ts';

export function proposalNamed(id: string, { flags, config }: CallContext): Proposal {
  const found = listProposals(searchScope(flags, config)).filter((each) => each.id.startsWith(id));
  return readProposal(onlyOne(found, 'proposal', id));
}

/** A task or a run, and never by a path. A proposal's ID stands for what it has started. */
export function workNamed(id: string, context: CallContext): TaskFolder {
  if (!isProposalName(id))
    return onlyOne(tasksWithId(id, searchScope(context.flags, context.config)), 'run or task', id);
  const { started } = proposalNamed(id, context);
  if (!started) throw new UserError(`Proposal ${id} has not been started. Call codeflower_start_run.`);
  return started;
}

function onlyOne<Folder>([folder, second]: Folder[], noun: string, id: string): Folder {
  if (folder && !second) return folder;
  throw new UserError(
    `${folder ? 'More than one' : 'No'} ${noun} has the ID "${id}". Take one from codeflower_list_runs.`,
  );
}
