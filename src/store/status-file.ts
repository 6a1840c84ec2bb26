import { readFileSync } from 'node:fs';
import { emptyStatus, type Status, statusSchema } from '../schema/status.ts';
import { parseJson } from '../text/json.ts';
import { replaceFile } from './atomic-file.ts';
import type { TaskFolder } from './task-folder.ts';

/** It may lag behind the journal: `readStatus` brings it up to date. */
export function readSnapshot(task: TaskFolder): Status {
  try {
    return statusSchema.parse(parseJson(readFileSync(task.status, { encoding: 'utf8' })));
  } catch {
    return emptyStatus;
  }
}

export function writeSnapshot(task: TaskFolder, status: Status): void {
  try {
    replaceFile(task.status, JSON.stringify(status));
  } catch {
    // A reader makes up for it from the journal.
  }
}
