import { join } from 'node:path';
import { openBoard } from '../../src/teams/board/board.ts';
import { builtCommand } from '../../test/support/built-command.ts';
import type { Benchmark } from '../benchmark.ts';
import type { Table } from '../table.ts';
import { type Case, emptyNode, timeCommands } from '../time-commands.ts';
import { withUser } from '../user.ts';

export const teamBenchmark: Benchmark = async function* ({ repeats }) {
  for (const count of [10, 1_000]) yield await withUser(({ home }) => boardTable(home, count, 3 * repeats));
};

async function boardTable(home: string, count: number, passes: number): Promise<Table> {
  const board = openBoard('crew', join(home, 'boards'));
  await board.init('Review the change');
  for (let index = 1; index <= count; index++) await board.add({ title: `Review the file numbered ${index}` });
  const { id } = await board.claim(undefined, { actor: 'ann' });
  const command = (words: string, more: string[], isRight: Case['isRight']): [string, Case] => [
    words,
    {
      words: [builtCommand, 'team', ...words.split(' '), 'crew', '--state-dir', join(home, 'boards'), ...more],
      isRight,
    },
  ];
  // Each can be repeated, and leaves the number of tasks as it is. A renewal does the work of any change to a task.
  const cases = [
    command('task list', [], (output) => output.match(/^task-/gm)?.length === count),
    command('task renew', [id, '--actor', 'ann'], (output) => output.startsWith(`${id}  claimed`)),
    command('note add', ['--task', id, '--actor', 'ann', '--text', 'Seen.'], (output) => output.includes('Seen.')),
  ];
  const [empty, ...times] = await timeCommands([emptyNode, ...cases.map(([, each]) => each)], passes, home);
  return {
    title: `a board of ${count.toLocaleString('en')} tasks`,
    columns: ['codeflower', 'empty Node'],
    rows: cases.map(([measure], index) => ({
      measure,
      unit: 's',
      values: [times[index], empty],
    })),
  };
}
