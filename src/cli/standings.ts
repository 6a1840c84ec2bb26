import { existsSync } from 'node:fs';
import { type Standing, standingReader } from '../cluster/standing.ts';
import { messageOf } from '../schema/user-error.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { printError } from '../terminal/output.ts';

export interface Found {
  task: TaskFolder;
  standing: Standing;
}

/** One damaged task must not hide the others. A folder without task.json is being made, or has been cleaned. */
export async function standingsOf(tasks: TaskFolder[]): Promise<Found[]> {
  const standingOf = standingReader();
  const found: Found[] = [];
  for (const task of tasks) {
    try {
      if (existsSync(task.spec)) found.push({ task, standing: await standingOf(task) });
    } catch (error) {
      printError(`Task ${task.id} is left out. ${messageOf(error)}`);
    }
  }
  return found;
}
