import { type BatchFolder, batchFolder } from '../../batches/batch-folder.ts';
import { readLedger, tellLedger } from '../../batches/ledger.ts';
import { compileOrder } from '../../batches/order.ts';
import { Progress } from '../../batches/progress.ts';
import { readRowState, readRowStates } from '../../batches/row-state.ts';
import { readSubmission, type Submission, submitWave } from '../../batches/slurm-array.ts';
import { loadConfig } from '../../config/config.ts';
import { runSlurm } from '../../slurm/sbatch.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { rawView } from '../start/task-view.ts';
import { parseRowFlags } from './flags.ts';
import { rowRunner } from './signals.ts';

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
