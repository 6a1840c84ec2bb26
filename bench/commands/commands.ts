import { join } from 'node:path';
import { tasksIn } from '../../src/store/find-task.ts';
import type { TaskFolder } from '../../src/store/task-folder.ts';
import { builtCommand } from '../../test/support/built-command.ts';
import { run, say } from '../../test/support/scripted-model.ts';
import type { Benchmark } from '../benchmark.ts';
import type { Table } from '../table.ts';
import { type Case, emptyNode, timeCommands } from '../time-commands.ts';
import { withUser } from '../user.ts';
import { copyTask, lastStep, startGrownTask } from './records.ts';

const taskCount = 10_000;

export const commandsBenchmark: Benchmark = async function* ({ repeats }) {
  yield* await withUser(async ({ home, model, codeflower }) => {
    model.steps.push(run(`echo Found. > "$CODEFLOWER_REPORT/01.md" && codeflower done 'All done.'`), say('Finished.'));
    await codeflower('task', 'Count the cells.');
    const [task] = tasksIn({ projectsDirectory: join(home, 'codeflower/projects'), otherProjects: () => [] });
    if (!task) throw new Error('The task left no folder.');
    const time: Timer = (cases, passes = repeats) => timeCommands(cases, passes, home);
    return [await helpTable(time, repeats), await journalTable(time, task, home), await listTable(time, task)];
  });
};

type Timer = (cases: Case[], passes?: number) => Promise<(number | undefined)[]>;

async function helpTable(time: Timer, repeats: number): Promise<Table> {
  const help = { words: [builtCommand, '--help'], isRight: (output: string) => output.includes('Examples:') };
  const values = await time([help, emptyNode], 3 * repeats);
  return {
    title: 'start',
    columns: ['codeflower', 'empty Node'],
    rows: [{ measure: '--help', unit: 's', values }],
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
