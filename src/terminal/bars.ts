import type { Measure, Reading } from '../sandbox/engine.ts';
import { formatBytes } from '../text/wording.ts';
import { row } from './style.ts';

const barWidth = 16;
const runnerWidth = 4;

/** A row for each download or build that is under way. */
export class Bars {
  readonly #readings = new Map<string, Reading>();

  measure: Measure = (title, reading) => {
    if (reading) this.#readings.set(title, reading);
    else this.#readings.delete(title);
  };

  rows(): string[] {
    return [...this.#readings].map(([title, reading]) =>
      row([`[${barOf(reading)}]`, amountOf(reading), title].filter(Boolean).join(' '), 'cyan'),
    );
  }
}

/** Where the total is not known, a short piece runs along the bar. */
function barOf({ done = 0, total }: Reading): string {
  if (total) return '#'.repeat(Math.round(barWidth * Math.min(1, done / total))).padEnd(barWidth, '.');
  const offset = Math.floor(Date.now() / 200) % (barWidth - runnerWidth + 1);
  return ('.'.repeat(offset) + '#'.repeat(runnerWidth)).padEnd(barWidth, '.');
}

function amountOf({ done, total, unit }: Reading): string {
  if (done === undefined) return '';
  if (unit === 'steps') return `step ${done + 1} of ${total}`;
  return formatBytes(done) + (total ? ` of ${formatBytes(total)}` : '');
}
