import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type TaskFolder, taskFolder } from '../store/task-folder.ts';

/** A run is kept as a task is, so that one set of commands serves both. */
export function isRun(folder: TaskFolder): boolean {
  return existsSync(folder.run);
}

export function stepFolder(run: TaskFolder, id: string): TaskFolder {
  return taskFolder(join(run.steps, id));
}

export function attachmentsFolder(run: TaskFolder): string {
  return join(run.directory, 'attachments');
}
