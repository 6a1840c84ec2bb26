import { setTimeout as sleep } from 'node:timers/promises';
import type { BatchFolder } from '../../batches/batch-folder.ts';
import { readLedger } from '../../batches/ledger.ts';
import { Progress } from '../../batches/progress.ts';
import { readRowState, readRowStates } from '../../batches/row-state.ts';
import { hasJobs, jobName, type Submission, storeSubmission, submitWave } from '../../batches/slurm-array.ts';
import { print } from '../../terminal/output.ts';
import { formatCount, shellWord } from '../../text/wording.ts';
import { interruption } from '../interruptible.ts';
import type { BatchFlags } from './flags.ts';

const queueQuestionMs = 60_000;

export async function submitArrays(batch: BatchFolder, submission: Submission): Promise<void> {
  storeSubmission(batch, submission);
  const id = await submitWave(batch, submission, 0);
  const [first, ...later] = submission.waves;
  const more =
    later.length > 0 ? ` The others follow by themselves, in ${formatCount(later.length, 'more array')}.` : '';
  if (id)
    print(`Submitted job array ${id}, of ${formatCount(first?.rows.length ?? 0, 'row')}.${more}\nLogs: ${batch.logs}`);
}

/** Reads the rows' files. Slurm is asked only now and then, in case the jobs were cancelled. Returns whether they go on. */
export async function followJobs(batch: BatchFolder, { order }: Submission, flags: BatchFlags): Promise<boolean> {
  print(`The jobs go on without this command. To stop them: scancel --name=${shellWord(jobName(batch))}`);
  const signal = interruption();
  let isOnSlurm = readLedger(batch).isOnSlurm;
  if (flags.detach || flags.dryRun) return isOnSlurm;
  const progress = new Progress(
    batch,
    order.sheet.columns[0] ?? '',
    await readRowStates(batch, order.sheet.rows),
    print,
  );
  for (let askedAt = Date.now(); isOnSlurm && !signal.aborted; ) {
    isOnSlurm = readLedger(batch).isOnSlurm;
    if (Date.now() - askedAt > queueQuestionMs) {
      // A controller that is restarting has not lost its jobs.
      isOnSlurm = await hasJobs(batch).catch(() => true);
      askedAt = Date.now();
    }
    const began = Date.now();
    for (const { key, status } of progress.states)
      if (status !== 'done') progress.update(await readRowState(batch, key));
    if (isOnSlurm)
      await sleep(Math.max(1_000, 30 * (Date.now() - began)), undefined, { signal }).catch(() => undefined);
  }
  progress.end();
  return isOnSlurm;
}
