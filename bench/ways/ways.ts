import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { builtCommand } from '../../test/support/built-command.ts';
import { run, say } from '../../test/support/scripted-model.ts';
import type { Benchmark } from '../benchmark.ts';
import { interleave, median } from '../interleave.ts';
import type { Row, Table } from '../table.ts';
import { type BenchUser, withUser } from '../user.ts';
import { taskOverMcp } from './over-mcp.ts';

const agents = ['claude', 'codex', 'opencode'];
const passes = 3;

/** One task with a report, by each way in, on each agent and engine. It has no targets: it shows where the gaps are. */
export const waysBenchmark: Benchmark = async function* () {
  yield await withUser(agentsTable);
  yield await withUser(interfacesTable);
  yield await withUser(stepsTable);
};

async function agentsTable(user: BenchUser): Promise<Table> {
  const { ENG_IMAGE: image = '', ENG_DIR: folder = '' } = process.env;
  const engines = Object.entries({
    bubblewrap: undefined,
    docker: image,
    podman: image,
    apptainer: join(folder, 'base.sif'),
  });
  const rows: Row[] = [];
  for (const agent of agents) {
    const cases = engines.map(
      ([engine, name]) =>
        () =>
          user.codeflower('task', '--agent', agent, '--engine', engine, ...(name ? ['--image', name] : []), 'Count.'),
    );
    rows.push({ measure: agent, unit: 's', values: await timeTasks(user, cases) });
  }
  return { title: 'one round with a report', columns: engines.map(([engine]) => engine), rows };
}

async function interfacesTable(user: BenchUser): Promise<Table> {
  const library = JSON.stringify(join(dirname(builtCommand), 'library.js'));
  const script = `const { runTask } = await import(${library});
    const prompt = (await import('node:fs')).readFileSync('prompt.md', 'utf8');
    process.exitCode = (await runTask({ prompt, input: [process.argv[1]] }).result).exitCode;`;
  const rows: Row[] = [];
  for (const [files, words] of [
    [10, 10],
    [100_000, 30_000],
  ] as const) {
    const [input, prompt] = [`data-${files}`, 'Count. '.repeat(words)];
    for (let count = 0; count < files; count++) {
      if (count % 100 === 0) mkdirSync(join(user.home, input, String(count)), { recursive: true });
      writeFileSync(join(user.home, input, String(count - (count % 100)), String(count)), '');
    }
    writeFileSync(join(user.home, 'prompt.md'), prompt);
    const values = await timeTasks(user, [
      () => user.codeflower('task', '--input', input, '--prompt', 'prompt.md'),
      () => user.run(process.execPath, ['--input-type=module', '--eval', script, input]),
      () => taskOverMcp(user, { prompt, sandbox: { inputs: [input] } }),
    ]);
    rows.push({ measure: `${files} files, ${words} words`, unit: 's', values });
  }
  return { title: 'by each way in', columns: ['command', 'library', 'MCP'], rows };
}

async function stepsTable({ home, model, run: start, codeflower }: BenchUser): Promise<Table> {
  await start('sh', [
    '-ec',
    'git init -q app; git -C app -c user.name=Bench -c user.email=bench@example.org commit -qm first --allow-empty',
  ]);
  const values: number[] = [];
  for (const count of [5, 50]) {
    const steps = Array.from({ length: count }, () => ({ kind: 'draft', by: 'one' }));
    const plan = { goal: 'Plan.', source: { path: 'app' }, participants: { one: { agent: 'claude' } }, steps };
    writeFileSync(join(home, 'plan.json'), JSON.stringify(plan));
    model.steps.push(...steps.flatMap(() => [run("codeflower done 'A plan.'"), say('Finished.')]));
    values.push((await secondsOf(() => codeflower('run', 'plan.json'))) / count);
  }
  return {
    title: 'a long plan',
    columns: ['5 steps', '50 steps'],
    rows: [{ measure: 'each step', unit: 's', values }],
  };
}

/** The first pass fills the caches, and is not counted. Each case rejects unless its task is done. */
async function timeTasks({ model }: BenchUser, cases: (() => Promise<unknown>)[]): Promise<Row['values']> {
  const samples = await interleave(cases, 1 + passes, async (start) => {
    model.steps.push(run(`echo Found. > "$CODEFLOWER_REPORT/01.md" && codeflower done 'All done.'`), say('Finished.'));
    return { start, seconds: await secondsOf(start) };
  });
  return cases.map((each) =>
    median(samples.slice(cases.length).flatMap(({ start, seconds }) => (start === each ? seconds : []))),
  );
}

async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}
