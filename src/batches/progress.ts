import { emptyState, totalTokens } from '../schema/task-state.ts';
import { formatCount, nameSome, shorten } from '../text/wording.ts';
import type { BatchFolder } from './batch-folder.ts';
import { tallyOf } from './batch-status.ts';
import { readLedger } from './ledger.ts';
import type { RowState } from './row-state.ts';
import { writeSummary } from './summary.ts';

const leastGapMs = 2_000;

/** Says a line for each change of a row, and keeps index.html and summary.csv current. */
export class Progress {
  readonly #batch: BatchFolder;
  readonly #keyColumn: string;
  readonly #say: (text: string) => void;
  readonly #states: Map<string, RowState>;
  #doneCount: number;
  #nextWrite: NodeJS.Timeout | undefined;
  #gapMs = leastGapMs;

  constructor(batch: BatchFolder, keyColumn: string, states: RowState[], say: (text: string) => void) {
    this.#batch = batch;
    this.#keyColumn = keyColumn;
    this.#say = say;
    this.#states = new Map(states.map((state) => [state.key, state]));
    this.#doneCount = states.filter(({ status }) => status === 'done').length;
  }

  get states(): RowState[] {
    return [...this.#states.values()];
  }

  update = (state: RowState): void => {
    const { key, status, task, summary, costUsd } = state;
    const before = this.#states.get(key);
    this.#states.set(key, state);
    if (before?.status === status && before.summary === summary && before.costUsd === costUsd) return;
    this.#nextWrite ??= setTimeout(() => this.#writeMeanwhile(), this.#gapMs).unref();
    if (status === 'running' && before?.status === 'running') return;
    this.#doneCount += Number(status === 'done') - Number(before?.status === 'done');
    const cost = costUsd === undefined || status === 'running' ? '' : `, $${costUsd.toFixed(2)}`;
    const detail =
      status === 'running' ? ` as task ${task?.id}` : summary ? `: ${shorten(summary, 300).replace(/\s+/g, ' ')}` : '';
    this.#say(`[${this.#doneCount}/${this.#states.size} done] ${key}: ${status}${cost}${detail}`);
  };

  /** Drops a write that is due. */
  end(): void {
    clearTimeout(this.#nextWrite);
    this.#nextWrite = undefined;
  }

  write(isRunning: boolean): void {
    this.end();
    const stop = readLedger(this.#batch).stop?.reason;
    writeSummary(this.#batch, { keyColumn: this.#keyColumn, states: this.states, isRunning, stop });
  }

  #writeMeanwhile(): void {
    const began = performance.now();
    try {
      this.write(true);
    } catch {
      // The last write reports a fault that lasts.
    }
    this.#gapMs = Math.max(leastGapMs, 50 * (performance.now() - began));
  }
}

export function closingLines(batch: BatchFolder, states: RowState[], isPilot: boolean): string[] {
  const left = states.filter(({ status }) => status !== 'done');
  const failed = left.filter(({ status }) => status !== 'not_started' && status !== 'running');
  return [
    tallyOf(batch, states).summary,
    ...(failed.length > 0
      ? [
          `Not done: ${nameSome(
            failed.map(({ key }) => key),
            20,
          )}`,
        ]
      : []),
    ...(isPilot && left.length > 0 ? [projectionOf(states)] : []),
    `Index: ${batch.index}`,
    `Summary: ${batch.summary}`,
  ];
}

/** From the rows that are done: one that failed early says little of the cost. */
function projectionOf(states: RowState[]): string {
  const done = states.filter(({ status }) => status === 'done');
  if (done.length === 0) return 'No row is done, so there is no cost to project.';
  const hasCost = done.every(({ costUsd }) => costUsd !== undefined);
  const amounts = done.map(({ costUsd = 0, record, usage }) =>
    hasCost ? costUsd - (record.earlierCostUsd ?? 0) : totalTokens(usage ?? emptyState.usage),
  );
  const left = states.length - done.length;
  const [mean, low, high] = [
    amounts.reduce((a, b) => a + b) / done.length,
    Math.min(...amounts),
    Math.max(...amounts),
  ].map((amount) => (hasCost ? `$${(amount * left).toFixed(2)}` : formatCount(Math.round(amount * left), 'token')));
  return `Projected from ${formatCount(done.length, 'row')}: about ${mean} for the other ${left}${low === high ? '' : `; ${low} if all are like the cheapest, ${high} like the dearest`}.`;
}
