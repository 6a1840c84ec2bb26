import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventSchema } from '../../src/schema/events.ts';
import { run, say } from '../../test/support/scripted-model.ts';
import type { Benchmark } from '../benchmark.ts';
import { median } from '../interleave.ts';
import type { Table } from '../table.ts';
import { type BenchUser, withUser } from '../user.ts';

const fileCount = 50_000;

export const cloneBenchmark: Benchmark = async function* ({ repeats }) {
  yield await withUser((user) => cloneTable(user, repeats));
};

async function cloneTable(user: BenchUser, repeats: number): Promise<Table> {
  await makeLargeRepository(user);
  const passes: Record<'checkout' | 'start' | 'turn' | 'plainTurn', number>[] = [];
  for (let pass = 0; pass < repeats; pass++) {
    const began = performance.now();
    await user.run('git', ['clone', '-q', '--shared', 'repo', `copy-${pass}`]);
    const checkout = (performance.now() - began) / 1000;
    const { start, turn, output } = await twoAttempts(user, 'echo x >>0/1; git commit -qam x', '--clone', '-c', 'repo');
    if (!output.includes('1 file changed, 1 commit on')) throw new Error(`The commit did not come back:\n${output}`);
    passes.push({ checkout, start, turn, plainTurn: (await twoAttempts(user, ':')).turn });
  }
  const values = (...names: (keyof (typeof passes)[number])[]): (number | undefined)[] =>
    names.map((name) => median(passes.map((pass) => pass[name])));
  return {
    title: `a clone of ${fileCount.toLocaleString('en')} files`,
    columns: ['codeflower', 'baseline'],
    rows: [
      {
        measure: 'first model request, against git clone',
        unit: 's',
        values: values('start', 'checkout'),
        target: { addsUnder: 2 },
      },
      {
        measure: 'our own time between two attempts, against no --code',
        unit: 's',
        values: values('turn', 'plainTurn'),
        target: { under: 0.5 },
      },
    ],
  };
}

/** Seconds until the first request, and from the agent's last words until the next sandbox is up, less Node's start. */
async function twoAttempts(user: BenchUser, work: string, ...words: string[]) {
  const { steps, requests } = user.model;
  const [count, began] = [requests.length, performance.now()];
  for (const script of [work, ':']) steps.push(run(`${script}; codeflower done Done.`), say('Done.'));
  const output = await user.codeflower('task', '--skip-report', ...words, 'Work.');
  await user.codeflower('task', '--continue', 'last', 'Go on.');
  const journal = await user.codeflower('logs', 'last', '--all', '--json');
  const events = journal.split('\n').map((line) => eventSchema.parse(JSON.parse(line)));
  const time = (type: string, index: number): number =>
    Date.parse(events.filter((event) => event.type === type)[index]?.at ?? '');
  const turn = time('finished', 0) - time('said', 0) + time('sandbox_started', 1) - time('attempt_started', 1);
  return { start: ((requests[count]?.time ?? Number.NaN) - began) / 1000, turn: turn / 1000, output };
}

/** `repo`, with one uncommitted change. */
async function makeLargeRepository(user: BenchUser): Promise<void> {
  const files = Array.from(
    { length: fileCount },
    (_, index) => `M 644 inline ${Math.floor(index / 100)}/${index % 100}\ndata <<END\nFile ${index}\nEND\n`,
  );
  const commit = 'commit refs/heads/main\ncommitter Bench <bench@example.org> 0 +0000\ndata 0\n';
  writeFileSync(join(user.home, 'history'), commit + files.join(''));
  const script = `git init -q repo; cd repo; git fast-import --quiet <../history
    git symbolic-ref HEAD refs/heads/main; git reset -q --hard; sleep 1; git status; echo Uncommitted >0/0`;
  await user.run('sh', ['-ec', script]);
}
