import { setTimeout as sleep } from 'node:timers/promises';
import { attemptNumbers } from '../store/journal-tail.ts';
import { currentHolder } from '../store/lease.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import type { Standing } from './standing.ts';

const pollMs = 250;
const slurmPollMs = 30_000;

/** Returns when it is worth asking again where the task stands. It watches files, which costs the scheduler nothing. */
export async function awaitChange(
  task: TaskFolder,
  { state }: Standing,
  wantsToStop: () => boolean | Promise<boolean>,
): Promise<void> {
  const attemptCount = attemptNumbers(task).length;
  for (let waited = 0; waited < slurmPollMs; waited += pollMs) {
    await sleep(pollMs);
    if (await wantsToStop()) return;
    if (state === 'running' ? !currentHolder(task.lease) : attemptNumbers(task).length !== attemptCount) return;
  }
}
