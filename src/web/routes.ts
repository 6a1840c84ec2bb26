import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type BatchFolder, batchFolder } from '../batches/batch-folder.ts';
import type { Config } from '../config/config.ts';
import { searchScope } from '../config/project.ts';
import { type ProposalFolder, proposalFolder } from '../proposals/proposal.ts';
import { projectsIn } from '../store/find-task.ts';
import { type TaskFolder, taskFolder } from '../store/task-folder.ts';
import { UserError } from '../text/user-error.ts';
import { keyOf } from '../work/page-address.ts';

export type Place =
  | { kind: 'overview'; project: string | undefined }
  | { kind: 'task'; task: TaskFolder }
  | { kind: 'batch'; batch: BatchFolder }
  | { kind: 'proposal'; proposal: ProposalFolder };

const paths = /^(?:tasks\/[0-9a-f]+(?:\/steps\/[0-9a-f]+)?|proposals\/p-[0-9a-f]+|batches\/(?!\.\.?$)[^/\0]+)$/;

/** It leads only to the folders of known projects. */
export function placeAt(route: string, config: Config): Place {
  const [key, ...names] = (route.split('?')[0] ?? '').split('/').filter(Boolean);
  if (key === undefined) return { kind: 'overview', project: undefined };
  const project = projectsIn(searchScope({}, config)).find((each) => keyOf(each) === key);
  if (project && names.length === 0) return { kind: 'overview', project };
  const path = decodeURIComponent(names.join('/'));
  const directory = project && paths.test(path) && join(project, path);
  if (!directory || !existsSync(directory)) throw new UserError('There is nothing here. It may have been removed.');
  if (path.startsWith('tasks/')) return { kind: 'task', task: taskFolder(directory) };
  if (path.startsWith('batches/')) return { kind: 'batch', batch: batchFolder(directory) };
  return { kind: 'proposal', proposal: proposalFolder(directory) };
}
