import type { BatchFolder } from '../../batches/batch-folder.ts';
import { tallyOf, totalCost } from '../../batches/batch-status.ts';
import { readLedger } from '../../batches/ledger.ts';
import type { Order } from '../../batches/order.ts';
import { closingLines, Progress } from '../../batches/progress.ts';
import type { RowState } from '../../batches/row-state.ts';
import { outcomes } from '../../schema/outcome.ts';
import { budgetsOf, isLow, type Limit, raised, raisingFlag, readStop } from '../../store/continue-command.ts';
import { print } from '../../terminal/output.ts';
import { interruption } from '../signals.ts';
import type { BatchFlags } from './flags.ts';

/** `states` must have just been read from the tasks' folders, and not be remembered. */
export function conclude(
  batch: BatchFolder,
  { sheet, maxTotalCostUsd }: Order,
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
  if (isRunning) print('To follow the jobs, run the same command.');
  else {
    const higher = higherBudgets(states, maxTotalCostUsd).join(' ');
    print(`To go on with what is not done, run ${command}${higher && `${flags.first ? ', and' : ''} with ${higher}`}.`);
  }
  process.exitCode = interruption().aborted ? outcomes.interrupted.exitCode : tallyOf(batch, states).exitCode;
}

/** One flag serves all rows, so it has the highest value that any of them needs. */
function higherBudgets(states: RowState[], maxTotalCostUsd: number | undefined): string[] {
  const total = { flag: '--max-total-cost', limit: maxTotalCostUsd, used: totalCost(states) };
  const low = [total, ...states.flatMap(budgetsOfRow)].filter(isLow).sort((a, b) => raised(a) - raised(b));
  return [...new Map(low.map((limit) => [limit.flag, raisingFlag(limit)])).values()];
}

function budgetsOfRow({ task, status }: RowState): Limit[] {
  try {
    return task && status !== 'done' ? budgetsOf(readStop(task)) : [];
  } catch {
    // The row's summary names the damage.
    return [];
  }
}
