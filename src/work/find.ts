import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { batchesIn, batchFolder } from '../batches/batch-folder.ts';
import type { Config } from '../config/config.ts';
import { type ProjectFlags, searchScope } from '../config/project.ts';
import { userPath } from '../paths/user-path.ts';
import { isProposalName, locateProposal, proposalFolder } from '../proposals/proposal.ts';
import { projectsIn } from '../store/find-task.ts';
import { isRun, taskFolder } from '../store/task-folder.ts';
import { locateTask } from '../task/plan/continued-task.ts';
import { UserError } from '../text/user-error.ts';
import { taskWork } from './task-work.ts';
import type { Work, WorkFolder } from './work.ts';

/** By its folder, the start of its ID, a batch's name, or `last`. */
export function findWork(name: string, flags: ProjectFlags, config: Config): Promise<Work> {
  return openWork(locateWork(name, flags, config));
}

/** A task goes first, where a batch has its ID for a name. */
export function locateWork(name: string, flags: ProjectFlags, config: Config): WorkFolder {
  if (isProposalName(name)) return locateProposal(name, flags, config);
  try {
    return locateTask(name, flags, config);
  } catch (error) {
    const path = userPath(name);
    if (parentName(path) === 'batches' && existsSync(batchFolder(path).rows)) return batchFolder(realpathSync(path));
    const [batch, other] = projectsIn(searchScope(flags, config))
      .flatMap(batchesIn)
      .filter(({ id }) => id === name);
    if (other) throw new UserError(`Several projects have a batch "${name}". Give its folder, or its --project.`);
    if (batch) return batch;
    throw error;
  }
}

/** The one place that asks which kind of work is in a folder. A proposal that has started stands for what it started. */
export async function openWork({ directory }: Pick<WorkFolder, 'directory'>): Promise<Work> {
  if (parentName(directory) === 'batches') return (await import('./batch-work.ts')).batchWork(batchFolder(directory));
  if (parentName(directory) === 'proposals') {
    const proposal = (await import('../proposals/proposal.ts')).readProposal(proposalFolder(directory));
    return proposal.started
      ? openWork(proposal.started)
      : (await import('./proposal-work.ts')).proposalWork(proposal, openWork);
  }
  const task = taskFolder(directory);
  return isRun(task) ? (await import('./run-work.ts')).runWork(task) : taskWork(task);
}

function parentName(path: string): string {
  return basename(dirname(path));
}
