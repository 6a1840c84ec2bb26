import type { TaskFolder } from '../store/task-folder.ts';
import { printError } from '../terminal/output.ts';
import { messageOf } from '../text/user-error.ts';
import { type Standing, standingReader } from './standing.ts';

export interface Found {
  task: TaskFolder;
  standing: Standing;
}

/** One damaged task must not hide the others. */
export async function mapStandings<Row>(tasks: Iterable<TaskFolder>, rowOf: (found: Found) => Row): Promise<Row[]> {
  const standingOf = standingReader();
  const rows: Row[] = [];
  for (const task of tasks) {
    try {
      const standing = await standingOf(task);
      if (standing) rows.push(rowOf({ task, standing }));
    } catch (error) {
      printError(`Task ${task.id} is left out. ${messageOf(error)}`);
    }
  }
  return rows;
}
