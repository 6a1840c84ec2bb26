import { type Command, Option } from 'commander';
import { parseCount } from '../../request/quantities.ts';
import { parseJson } from '../../text/json.ts';
import { UserError } from '../../text/user-error.ts';
import type { Board } from '../api.ts';
import { type BoardNote, type BoardState, type BoardTask, noteKinds } from './records.ts';

/** What differs between the host's command and the one inside a sandbox. */
export interface BoardFrontEnd {
  options: Option[];
  open(team: string, flags: { stateDir?: string }): Board;
  /** `rows` is lazy, since a board can be long. */
  show(isJson: boolean, value: object, rows: () => string[][]): void;
}

/** Of all the commands together. Commander sees to it that each has those that it needs. */
type Flags = Parameters<Board['add']>[0] &
  Parameters<Board['note']>[0] & {
    goal: string;
    status: 'ok' | 'partial';
    agentId: string;
    stateDir?: string;
    reclaim?: boolean;
    json?: boolean;
  };

export function addBoardCommands(parent: Command, frontEnd: BoardFrontEnd): void {
  const define = <Value extends object>(
    group: Command,
    [name, ...more]: string[],
    description: string,
    rowsOf: (value: Value) => string[][],
    act: (board: Board, flags: Flags, word: string) => Value | Promise<Value>,
  ): Command => {
    const command = group.command([name, '<team>', ...more].join(' ')).description(description);
    for (const option of frontEnd.options) command.addOption(option);
    return command.option('--json', 'as JSON').action(async () => {
      const [team, word] = command.processedArgs;
      const flags = command.opts<Flags>();
      const value = await act(frontEnd.open(team, flags), flags, word);
      frontEnd.show(flags.json === true, value, () => rowsOf(value));
    });
  };

  const state = parent.command('state').description("start, show or finish a team's board");
  define(state, ['init'], 'start the board, or give it a new goal', stateRows, (board, { goal }) =>
    board.init(goal),
  ).addOption(required('--goal <text>', 'what the team is to achieve'));
  define(state, ['show'], 'print the goal and the members', stateRows, (board) => board.state());
  define(state, ['finish'], 'mark the work as over', stateRows, (board, { status }) => board.finish(status)).addOption(
    new Option('--status <how>', 'how it went').choices(['ok', 'partial']).default('ok'),
  );

  const member = parent.command('member').description('keep track of who is who');
  define(member, ['bind', '<member>'], "note a member's running subagent", stateRows, (board, flags, name) =>
    board.bind(name, flags),
  )
    .addOption(required('--agent-id <id>', "the agent's ID for it"))
    .option('--nickname <name>', "the agent's name for it");

  const task = parent.command('task').description('add, claim and end the tasks on a board');
  const oneRow = (each: BoardTask): string[][] => taskRows([each]);
  define(task, ['add'], 'add an open task', oneRow, (board, flags) => board.add(flags))
    .addOption(required('--title <text>', 'what is to be done'))
    .option('--detail <text>', 'more about it')
    .option('--depends-on <ids>', 'tasks that must be done first (with commas, or repeated)', eachId);
  define(task, ['list'], 'list the tasks', taskRows, (board, { reclaim }) =>
    reclaim ? board.reclaim() : board.tasks(),
  ).option('--reclaim', 'first open those whose lease has run out');
  const leasing = {
    claim: ['[id]', 'take a task; without an ID, the first that is ready'],
    renew: ['<id>', 'extend your lease'],
  } as const;
  for (const verb of ['claim', 'renew'] as const) {
    define(task, [verb, leasing[verb][0]], leasing[verb][1], oneRow, (board, flags, id) => board[verb](id, flags))
      .addOption(actor())
      .option('--lease-sec <n>', 'how long the claim holds (default: 900)', (text) => parseCount('--lease-sec', text));
  }
  for (const verb of ['complete', 'fail'] as const) {
    define(task, [verb, '<id>'], `${verb} a task that you hold, for good`, oneRow, (board, flags, id) =>
      board[verb](id, flags),
    )
      .addOption(actor())
      .option('--result <text>', 'what came of it')
      .option('--meta <json>', 'the same for programs', parseMeta);
  }
  define(task, ['reopen', '<id>'], 'take a claim back', oneRow, (board, flags, id) =>
    board.reopen(id, flags),
  ).addOption(actor());

  const note = parent.command('note').description("write and read a board's journal");
  define(
    note,
    ['add'],
    'add a note',
    (each: BoardNote) => noteRows([each]),
    (board, flags) => board.note(flags),
  )
    .addOption(actor())
    .addOption(required('--text <text>', 'the note'))
    .addOption(new Option('--kind <kind>', 'what it is').choices(noteKinds))
    .option('--task <id>', 'the task that it is about');
  define(note, ['list'], 'list the notes', noteRows, (board, flags) => board.notes(flags)).option(
    '--task <id>',
    "only this task's",
  );
}

function actor(): Option {
  return required('--actor <name>', 'a member, or leader');
}

function required(usage: string, help: string): Option {
  return new Option(usage, help).makeOptionMandatory().argParser((text) => {
    if (!text.trim()) throw new UserError(`${usage} is empty. Give it a value; is a shell variable unset?`);
    return text;
  });
}

function eachId(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(/[\s,]+/).filter(Boolean)];
}

function parseMeta(text: string): unknown {
  const meta = parseJson(text);
  if (meta === undefined) throw new UserError(`--meta is not JSON. Give a value such as '{"severity":"low"}'.`);
  return meta;
}

function stateRows({ team, goal, status, finish_status, members }: BoardState): string[][] {
  const bound = Object.entries(members).map(([name, { agent_id }]) => ['member', flat(`${name} is ${agent_id}`)]);
  return [
    ['team', team],
    ['goal', flat(goal)],
    ['status', finish_status ? `${status}, ${finish_status}` : status],
    ...bound,
  ];
}

function taskRows(tasks: BoardTask[]): string[][] {
  return tasks.map(({ id, status, claimed_by = '-', title, depends_on, result }) => {
    const after = depends_on.length > 0 ? ` (after ${depends_on.join(', ')})` : '';
    return [id, status, claimed_by, flat(`${title}${after}${result ? `: ${result}` : ''}`)];
  });
}

function noteRows(notes: BoardNote[]): string[][] {
  return notes.map(({ ts, actor, kind, task_id = '-', text }) => [ts, actor, kind, task_id, flat(text)]);
}

/** So that a text cannot pass for another row. */
function flat(text: string): string {
  return text.replace(/[\n\t]/g, ' ');
}
