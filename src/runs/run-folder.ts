import { join } from 'node:path';
import { type TaskFolder, taskFolder } from '../store/task-folder.ts';

export function stepFolder(run: TaskFolder, id: string): TaskFolder {
  return taskFolder(join(run.steps, id));
}

export function attachmentsFolder(run: TaskFolder): string {
  return join(run.directory, 'attachments');
}
