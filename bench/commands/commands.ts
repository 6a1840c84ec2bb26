import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { tasksIn } from '../../src/store/find-task.ts';
import type { TaskFolder } from '../../src/store/task-folder.ts';
import { builtCommand } from '../../test/support/built-command.ts';
import { run, say } from '../../test/support/scripted-model.ts';
import type { Benchmark } from '../benchmark.ts';
import { interleave, median } from '../interleave.ts';
import type { Table } from '../table.ts';
import { withUser } from '../user.ts';
import { copyTask, lastStep, startGrownTask } from './records.ts';

const taskCount = 10_000;

interface Case {
  /** What follows `node`. */
  words: string[];
  /** A run counts only if its output passes. */
  isRight(output: string): boolean;
  /** Timed until its output is right, as it does not end by itself. */
  isEndless?: boolean;
}

export const commandsBenchmark: Benchmark = async function* ({ repeats }) {
  yield* await withUser(async ({ home, model, codeflower }) => {
    model.steps.push(run(`echo Found. > "$CODEFLOWER_REPORT/01.md" && codeflower done 'All done.'`), say('Finished.'));
    await codeflower('task', 'Count the cells.');
    const [task] = tasksIn({ projectsDirectory: join(home, 'codeflower/projects'), otherProjects: () => [] });
    if (!task) throw new Error('The task left no folder.');
    const time: Timer = async (cases, passes = repeats) => {
      for (const each of cases) await secondsOf(each, home);
      const samples = await interleave(cases, passes, async (each) => ({ each, seconds: await secondsOf(each, home) }));
      return cases.map((wanted) => median(samples.filter(({ each }) => each === wanted).map(({ seconds }) => seconds)));
    };
    return [await helpTable(time, repeats), await journalTable(time, task, home), await listTable(time, task)];
  });
};

type Timer = (cases: Case[], passes?: number) => Promise<(number | undefined)[]>;

async function helpTable(time: Timer, repeats: number): Promise<Table> {
  const help = { words: [builtCommand, '--help'], isRight: (output: string) => output.includes('Examples:') };
  const empty = { words: ['-e', ''], isRight: (output: string) => output === '' };
  const values = await time([help, empty], 3 * repeats);
  return {
    title: 'start',
    columns: ['codeflower', 'empty Node'],
    rows: [{ measure: '--help', unit: 's', values, target: { ratioAtMost: 1.5 } }],
  };
}

async function journalTable(time: Timer, task: TaskFolder, home: string): Promise<Table> {
  const grown = [1e9, 1e6].map((bytes) => startGrownTask(task, join(home, `grown-${bytes}`), bytes));
  const row = async (measure: string): Promise<Table['rows'][number]> => {
    const cases = grown.map(({ directory }) => ({
      words: [builtCommand, ...measure.split(' '), directory],
      isRight: (output: string) => output.includes(lastStep),
      isEndless: measure !== 'status',
    }));
    return { measure, unit: 's', values: await time(cases), target: { ratioAtMost: 1.2 } };
  };
  const rows = [await row('status'), await row('logs --follow')];
  for (const { stop } of grown) stop();
  return { title: 'a running task', columns: ['1 GB journal', '1 MB journal'], rows };
}

async function listTable(time: Timer, task: TaskFolder): Promise<Table> {
  for (let count = 1; count < taskCount; count++) copyTask(task, `${task.project}-${count % 10}`, count);
  const lines = (output: string): boolean => output.match(/^\w+ +\S+ +done /gm)?.length === taskCount;
  const array = (output: string): boolean => JSON.parse(output).length === taskCount;
  const [table, json] = await time([
    { words: [builtCommand, 'list'], isRight: lines },
    { words: [builtCommand, 'list', '--json'], isRight: array },
  ]);
  const rows = Object.entries({ list: table, 'list --json': json });
  return {
    title: '10,000 tasks',
    columns: ['codeflower'],
    rows: rows.map(([measure, value]) => ({ measure, unit: 's', values: [value], target: { under: 0.5 } })),
  };
}

async function secondsOf({ words, isRight, isEndless }: Case, home: string): Promise<number> {
  const start = performance.now();
  const child = spawn(process.execPath, words, {
    env: { HOME: home },
    stdio: ['ignore', 'pipe', 'ignore'],
    timeout: 30_000,
  });
  let output = '';
  let end: number | undefined;
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
    if (!isEndless || !isRight(output)) return;
    end ??= performance.now();
    child.kill();
  });
  const [code] = await once(child, 'close');
  end ??= performance.now();
  if ((!isEndless && code !== 0) || !isRight(output)) throw new Error(`node ${words.join(' ')} did not do its work.`);
  return (end - start) / 1000;
}
