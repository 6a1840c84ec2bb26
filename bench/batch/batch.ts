import { availableParallelism } from 'node:os';
import type { BenchOptions } from '../benchmark.ts';
import { interleave, median } from '../interleave.ts';
import type { Table } from '../table.ts';
import { prepareTestbed } from '../task/testbed.ts';
import { contenders, timeRows } from './rows.ts';
import { submittedRows, timeSubmission } from './submission.ts';

/** The rows run once, as each contender repeats its work that many times anyway. */
export async function* batchBenchmark({ rows, repeats }: BenchOptions): AsyncIterable<Table> {
  const testbed = await prepareTestbed('bubblewrap');
  const jobs = availableParallelism();
  const entries = Object.entries(contenders);
  for (const [, contender] of entries) await timeRows(contender, testbed, jobs, jobs);
  const values = await interleave(entries, 1, ([, contender]) => timeRows(contender, testbed, rows, jobs));
  yield {
    title: 'a batch on bubblewrap',
    columns: entries.map(([name]) => name),
    rows: [{ measure: `${rows} rows, ${jobs} at once`, unit: 's', values, target: { ratioAtMost: 0.4 } }],
  };
  const seconds = median(await interleave([submittedRows], Math.min(repeats, 3), timeSubmission));
  yield {
    title: 'a batch on Slurm',
    columns: ['codeflower'],
    rows: [{ measure: `check and submit ${submittedRows} rows`, unit: 's', values: [seconds], target: { under: 5 } }],
  };
}
