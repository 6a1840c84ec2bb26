import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, say } from '../../test/support/scripted-model.ts';
import type { Benchmark } from '../benchmark.ts';
import { interleave, median } from '../interleave.ts';
import type { Table } from '../table.ts';
import { bareInBubblewrap } from '../task/bare-agent.ts';
import { claudeEnvironment, prompt } from '../task/contender.ts';
import { installAgent } from '../task/testbed.ts';
import { type BenchUser, withUser } from '../user.ts';

type Sample = Partial<Record<'start' | 'toWriter' | 'toReviewer' | 'agent' | 'checkout', number>>;

const commit = 'echo new > new.txt; git add new.txt; git commit -qm new';
const answers = [
  "codeflower done 'A plan.'",
  `${commit}; codeflower done 'Written.'`,
  "codeflower done 'VERDICT: PASS'",
];

/** A time of ours includes an agent's start, and may include a checkout. The baseline is those alone. */
export const runsBenchmark: Benchmark = async function* ({ repeats }) {
  const agentDirectory = await installAgent('bubblewrap', undefined);
  for (const files of [500, 50_000]) {
    yield await withUser(async (user) => {
      await makeRepository(user, files);
      const cases = [() => timeRun(user), () => timeAgent(user, agentDirectory), () => timeCheckout(user)];
      const samples = await interleave(cases, files > 500 ? Math.ceil(repeats / 3) : repeats, async (time) => {
        await settleDisk(user);
        return time();
      });
      const of = (name: keyof Sample): number => median(samples.flatMap((sample) => sample[name] ?? [])) ?? Number.NaN;
      const [agent, checkout] = [of('agent'), of('checkout')];
      const rows: Table['rows'] = [
        { measure: 'start of a run', unit: 's', values: [of('start'), checkout], target: { addsUnder: 2 } },
        {
          measure: 'implement to review',
          unit: 's',
          values: [of('toReviewer'), agent + checkout],
          target: { addsUnder: 0.5 },
        },
        { measure: 'draft to implement', unit: 's', values: [of('toWriter'), agent], target: { addsUnder: 0.5 } },
      ];
      return { title: `a run on ${files} files`, columns: ['codeflower', 'git and agent alone'], rows };
    });
  }
};

async function makeRepository({ home, run: start }: BenchUser, files: number): Promise<void> {
  for (let count = 0; count < files; count++) {
    const folder = join(home, 'app', `part-${Math.floor(count / 100)}`);
    if (count % 100 === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${count}.txt`), `File ${count}\n`.repeat(20));
  }
  // Files as new as the index would be read again at each look.
  const age = 'find . -type f -exec touch -d "1 hour ago" {} +';
  const git = 'git -c user.name=Bench -c user.email=bench@example.org -c gc.auto=0';
  await start('sh', [
    '-ec',
    `cd app; ${age}; git init -q; git add .; ${git} commit -qm first; git gc -q; echo more >> part-0/0.txt`,
  ]);
}

/** From the command's start, or from a step's last request, to the first request of the next step. */
async function timeRun(user: BenchUser): Promise<Sample> {
  const { home, model, codeflower } = user;
  const steps = ['draft', 'implement', 'review'].map((kind) => ({ kind, by: 'one' }));
  const timesOf = async (from: number): Promise<number[]> => {
    const plan = {
      goal: prompt,
      source: { path: 'app' },
      participants: { one: { agent: 'claude' } },
      steps: steps.slice(from),
    };
    writeFileSync(join(home, 'plan.json'), JSON.stringify(plan));
    model.steps.push(...answers.slice(from).flatMap((command) => [run(command), say('Finished.')]));
    model.requests.length = 0;
    const startedAt = performance.now();
    await codeflower('run', 'plan.json');
    return model.requests.map(({ time }) => (time - startedAt) / 1000);
  };
  const [, drafted = Number.NaN, writing = Number.NaN] = await timesOf(0);
  await settleDisk(user);
  const [start = Number.NaN, written = Number.NaN, reviewing = Number.NaN] = await timesOf(1);
  return { start, toWriter: writing - drafted, toReviewer: reviewing - written };
}

async function timeAgent({ home: parent, model, run: start }: BenchUser, agentDirectory: string): Promise<Sample> {
  const home = mkdtempSync(join(parent, 'bare-'));
  const setting = {
    engine: 'bubblewrap',
    baseImage: undefined,
    agentDirectory,
    home,
    modelUrl: model.url,
    rounds: 1,
  } as const;
  const variables = Object.entries({ ...claudeEnvironment(model.url), HOME: home }).map((pair) => pair.join('='));
  model.requests.length = 0;
  const startedAt = performance.now();
  await start('env', [...variables, ...bareInBubblewrap(setting, ['/kit/claude', '-p', prompt])]);
  return { agent: ((model.requests[0]?.time ?? Number.NaN) - startedAt) / 1000 };
}

async function timeCheckout({ home, run: start }: BenchUser): Promise<Sample> {
  const startedAt = performance.now();
  await start('git', ['clone', '--quiet', '--shared', 'app', mkdtempSync(join(home, 'clone-'))]);
  return { checkout: (performance.now() - startedAt) / 1000 };
}

/** A checkout takes up to twice as long while the one before is being removed or written out. */
async function settleDisk({ run: start }: BenchUser): Promise<void> {
  await start('sh', ['-c', 'while ls -d codeflower/projects/*/tasks/*/checkouts; do sleep 0.1; done; sync']);
}
