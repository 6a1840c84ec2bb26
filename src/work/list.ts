import { existsSync } from 'node:fs';
import { type BatchFolder, batchesIn } from '../batches/batch-folder.ts';
import { batchState, batchStatus, readLaunch, readTally } from '../batches/batch-status.ts';
import { listProposals } from '../proposals/proposal.ts';
import { projectsIn, type SearchScope, tasksIn } from '../store/find-task.ts';
import { isRun, readSpec, type TaskFolder } from '../store/task-folder.ts';
import { messageOf } from '../text/user-error.ts';
import { statusReader, type TaskStatus } from './status.ts';
import { type Kind, type Listed, nameOf, type WorkFolder } from './work.ts';

export interface ListedTask extends Listed {
  folder: TaskFolder;
  status: TaskStatus;
}

type Warn = (text: string) => void;

/** All work of these kinds, in no order. A proposal that has started is listed as what it started. */
export async function listWork(scope: SearchScope, kinds: Kind[], warn: Warn): Promise<Listed[]> {
  const batches = kinds.includes('batch') ? projectsIn(scope).flatMap(batchesIn) : [];
  const proposals = kinds.includes('proposal') ? listProposals(scope) : [];
  const listed: Listed[] = [
    ...(await listTasks(tasksIn(scope), warn)),
    ...(await readEach('batch', batches, warn, listedBatch)),
    ...(await readEach('proposal', proposals, warn, async (folder) =>
      (await import('./proposal-work.ts')).listedProposal(folder),
    )),
  ];
  return listed.filter(({ kind }) => kinds.includes(kind));
}

export function listTasks(tasks: Iterable<TaskFolder>, warn: Warn): Promise<ListedTask[]> {
  const statusOf = statusReader();
  return readEach('task', tasks, warn, async (folder) => {
    const status = await statusOf(folder);
    return status && listedTask(folder, status);
  });
}

function listedTask(folder: TaskFolder, status: TaskStatus): ListedTask {
  // Once an attempt has begun, the status tells, which spares a look at the disk.
  const kind = (status.attempt > 0 ? status.isRun : isRun(folder)) ? 'run' : 'task';
  status.report ??= [folder.report].find(existsSync);
  return { kind, folder, status, request: () => readSpec(folder) };
}

/** As of the last time that its summary.csv was written. */
async function listedBatch(folder: BatchFolder): Promise<Listed | undefined> {
  const state = await batchState(folder);
  const [launch, tally] = [readLaunch(folder), readTally(folder)];
  if (!launch || !tally) return undefined;
  const request = { prompt: launch.prompt, agent: launch.agent, createdAt: launch.startedAt };
  return { kind: 'batch', folder, status: batchStatus(folder, launch, state, tally), request: () => request };
}

/** One damaged folder must not hide the others. */
async function readEach<Folder extends WorkFolder, Entry>(
  kind: Kind,
  folders: Iterable<Folder>,
  warn: Warn,
  read: (folder: Folder) => Promise<Entry | undefined>,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const folder of folders) {
    try {
      const entry = await read(folder);
      if (entry) entries.push(entry);
    } catch (error) {
      warn(`${nameOf({ kind, folder })} is left out. ${messageOf(error)}`);
    }
  }
  return entries;
}
