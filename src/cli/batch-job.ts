import { type BatchFolder, batchFolder } from '../cluster/batch/batch-folder.ts';
import { readLedger, tellLedger } from '../cluster/batch/ledger.ts';
import { compileOrder } from '../cluster/batch/order.ts';
import { Progress } from '../cluster/batch/progress.ts';
import { readRowState, readRowStates } from '../cluster/batch/row-state.ts';
import { readSubmission, type Submission, submitWave } from '../cluster/batch/slurm-array.ts';
import { runSlurm } from '../cluster/sbatch.ts';
import { loadConfig } from '../config/config.ts';
import { UserError } from '../schema/user-error.ts';
import { print } from '../terminal/output.ts';
import { parseRowFlags } from './batch-flags.ts';
import { rowRunner } from './batch-signals.ts';
import { rawView } from './task-view.ts';

/** What the jobs of `batch --slurm` run. */
export async function batchJobCommand(directory: string, step: string, wave: number): Promise<void> {
  const batch = batchFolder(directory);
  const submission = readSubmission(batch);
  process.chdir(submission.directory);
  await (step === 'row' ? runElement : closeWave)(batch, submission, wave);
}

async function runElement(batch: BatchFolder, { order, waves }: Submission, wave: number): Promise<void> {
  const { SLURM_ARRAY_TASK_ID, SLURM_ARRAY_JOB_ID } = process.env;
  const number = waves[wave]?.rows[Number(SLURM_ARRAY_TASK_ID)];
  const written = order.sheet.rows.find((row) => row.number === number);
  if (!written || !SLURM_ARRAY_JOB_ID)
    throw new UserError('This job has no row. Start it with "codeflower batch --slurm".');
  const row = compileOrder(order, parseRowFlags)(written);
  print(`Row: ${row.key}`);
  await rowRunner(batch, await loadConfig(row.flags.config), { onEvent: rawView.show }).runAll([row], 1);
  const { status, record } = await readRowState(batch, row.key);
  if (record.problem) print(record.problem);
  process.exitCode = status === 'done' ? 0 : 2;
  const { stop } = readLedger(batch);
  if (!stop) return;
  print(`The batch has stopped: ${stop.reason}`);
  await runSlurm('scancel', ['--state=PENDING', SLURM_ARRAY_JOB_ID]);
}

async function closeWave(batch: BatchFolder, submission: Submission, wave: number): Promise<void> {
  const { columns, rows } = submission.order.sheet;
  let next: string | undefined;
  try {
    next = await submitWave(batch, submission, wave + 1);
  } finally {
    new Progress(batch, columns[0] ?? '', await readRowStates(batch, rows), print).write(next !== undefined);
  }
  if (!next) await tellLedger(batch, { type: 'slurm', isOnSlurm: false });
}
