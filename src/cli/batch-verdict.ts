import type { BatchFolder } from '../cluster/batch/batch-folder.ts';
import { readLedger } from '../cluster/batch/ledger.ts';
import type { Order } from '../cluster/batch/order.ts';
import { closingLines, Progress } from '../cluster/batch/progress.ts';
import type { RowState } from '../cluster/batch/row-state.ts';
import { outcomes } from '../schema/outcome.ts';
import { print } from '../terminal/output.ts';
import type { BatchFlags } from './batch-flags.ts';
import { interruption } from './interruptible.ts';

/** `states` must have just been read from the tasks' folders, and not be remembered. */
export function conclude(
  batch: BatchFolder,
  { sheet }: Order,
  states: RowState[],
  flags: BatchFlags,
  isRunning: boolean,
): void {
  new Progress(batch, sheet.columns[0] ?? '', states, print).write(isRunning);
  const { stop } = readLedger(batch);
  const isDone = states.every(({ status }) => status === 'done');
  if (stop && !isDone) print(`Stopped: ${stop.reason}`);
  print(closingLines(batch, states, flags.first !== undefined).join('\n'));
  if (isDone) return;
  const command = flags.first ? 'this command without --first' : 'the same command';
  print(isRunning ? 'To follow the jobs, run the same command.' : `To go on with what is not done, run ${command}.`);
  const outcome = interruption().aborted ? 'interrupted' : stop?.outcome;
  process.exitCode = outcome === 'interrupted' || outcome === 'not_signed_in' ? outcomes[outcome].exitCode : 2;
}
