import { appendFileSync, copyFileSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { journalFile, readStatus } from '../../src/store/journal-tail.ts';
import { writeSnapshot } from '../../src/store/status-file.ts';
import { leaseTask, type TaskFolder, taskFolder } from '../../src/store/task-folder.ts';

export const lastStep = 'The last step so far.';

/** The records of a real task, under another ID. */
export function copyTask(task: TaskFolder, project: string, number: number): TaskFolder {
  const copy = taskFolder(join(project, 'tasks', number.toString(16).padStart(6, '0')));
  for (const folder of [copy.journal, copy.lease]) mkdirSync(folder, { recursive: true });
  const inner = ['journal', 'lease'].flatMap((folder) =>
    readdirSync(join(task.directory, folder)).map((name) => join(folder, name)),
  );
  for (const name of ['task.json', 'status.json', 'result.json', ...inner])
    copyFileSync(join(task.directory, name), join(copy.directory, name));
  return copy;
}

/** A copy that this process holds as running. Its snapshot lags by one event, as a supervisor's may. */
export function startGrownTask(task: TaskFolder, project: string, bytes: number): { directory: string; stop(): void } {
  const copy = copyTask(task, project, 1);
  const file = journalFile(copy, 1);
  const said = (text: string): string => `${JSON.stringify({ type: 'said', at: new Date().toISOString(), text })}\n`;
  const block = Buffer.from(said('Still at work. '.repeat(30)).repeat(1_000));
  const status = readStatus(copy);
  while (statSync(file).size < bytes) appendFileSync(file, block);
  writeSnapshot(copy, { ...status, finished: undefined, bytes: statSync(file).size });
  appendFileSync(file, said(lastStep));
  return { directory: copy.directory, stop: leaseTask(copy).release };
}
