import type { BenchOptions } from '../benchmark.ts';
import { interleave, median } from '../interleave.ts';
import type { Table } from '../table.ts';
import { bareAgent } from './bare-agent.ts';
import { codeflower } from './codeflower.ts';
import { sandcastle } from './sandcastle.ts';
import { prepareTestbed } from './testbed.ts';
import { runTrial, type Sample } from './trial.ts';

const contenders = [codeflower({ hasReport: false }), sandcastle, codeflower({ hasReport: true }), bareAgent];
const memoryRepeats = 3;

/** What a task costs beyond the model's own time. */
export async function* taskBenchmark({ engines, repeats }: BenchOptions): AsyncIterable<Table> {
  for (const engine of engines) {
    const testbed = await prepareTestbed(engine);
    const trials = [1, 3].flatMap((rounds) => contenders.map((contender) => ({ testbed, contender, rounds })));
    const weighable = trials.filter(({ contender, rounds }) => contender.hasSupervisor && rounds === 3);
    // The untimed runs come first, to warm the caches.
    const weighed = await interleave(weighable, Math.min(repeats, memoryRepeats), (trial) =>
      runTrial({ ...trial, isWeighed: true }),
    );
    await runTrial({ testbed, contender: bareAgent, rounds: 1 });
    const timed = await interleave(trials, repeats, runTrial);
    const [oneRound = [], threeRounds = []] = [1, 3].map((count) => timed.filter(({ rounds }) => rounds === count));
    yield {
      title: engine,
      columns: contenders.map(({ name }) => name),
      rows: [
        {
          measure: 'first model request',
          unit: 's',
          values: medians(oneRound, 'firstRequestSeconds'),
          target: { ratioAtMost: 0.5 },
        },
        { measure: 'one round', unit: 's', values: medians(oneRound, 'seconds'), target: { ratioAtMost: 0.5 } },
        { measure: 'three rounds', unit: 's', values: medians(threeRounds, 'seconds'), target: { ratioAtMost: 0.25 } },
        { measure: 'peak memory', unit: 'MB', values: medians(weighed, 'peakMegabytes'), target: { under: 80 } },
      ],
    };
  }
}

function medians(samples: Sample[], measure: Exclude<keyof Sample, 'contender'>): (number | undefined)[] {
  return contenders.map((contender) =>
    median(samples.filter((sample) => sample.contender === contender).flatMap((sample) => sample[measure] ?? [])),
  );
}
