import { setTimeout as sleep } from 'node:timers/promises';
import { readStatus } from '../store/journal-tail.ts';
import { currentHolder, leaseExpiryMs } from '../store/lease.ts';
import type { TaskFolder } from '../store/task-folder.ts';

/** A killed job's lease lasts a while when it was on another node, and `submit` holds one while it calls sbatch. */
export async function awaitRelease(task: TaskFolder): Promise<void> {
  for (let waited = 0; currentHolder(task.lease) && waited < 3 * leaseExpiryMs; waited += 500) await sleep(500);
}

/** A supervisor records the outcome first, and only then writes result.json and gives up its lease. */
export async function awaitClosing(task: TaskFolder, deadline = Infinity): Promise<void> {
  while (currentHolder(task.lease) && readStatus(task).finished && Date.now() < deadline) await sleep(20);
}
