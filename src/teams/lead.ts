import { Command, CommanderError } from 'commander';
import type { NewEvent } from '../schema/events.ts';
import type { LedTeam } from '../schema/spec.ts';
import type { TaskPlan } from '../task/plan/plan.ts';
import { abandonPlan } from '../task/plan/plan.ts';
import { withoutSecrets } from '../task/sandbox/secrets.ts';
import type { Answer, LeaderMode } from '../task/supervisor/attempt.ts';
import { messageOf, UserError } from '../text/user-error.ts';
import { nameSome, shorten } from '../text/wording.ts';
import type { Board } from './api.ts';
import { openBoard } from './board/board.ts';
import { addBoardCommands } from './board/commands.ts';
import { BoardFolder } from './board/folder.ts';
import { subagentName } from './names.ts';

const reportLimit = 100;

/** Starts the board. That comes before the sandbox, which can be kept from writing only to what exists. */
export function leaderMode(plan: TaskPlan, team: LedTeam): Promise<LeaderMode> {
  return lead(plan, team).catch(async (error: unknown) => {
    await abandonPlan(plan);
    throw error;
  });
}

async function lead({ settings, task, spec, stateBefore }: TaskPlan, team: LedTeam): Promise<LeaderMode> {
  // A member leaves this set when the agent reports that its subagent has ended, and by nothing that the leader says.
  const absent = new Set(team.members);
  for (const { member } of stateBefore.history.memberResults ?? []) absent.delete(member);
  const board = openBoard(team.name, team.stateDirectory);
  await board.init(withoutSecrets(team.goal, settings));
  return {
    kind: 'leader',
    vetClaim: () =>
      [absentMembers(team, absent), unfinishedWork(team, spec.createdAt)].filter(Boolean).join('\n') || undefined,
    answer: (words) => answer(board, team.name, withoutSecrets(words, settings)),
    onSubagentEnded({ record }, type, lastMessage) {
      const member = team.members.find((name) => subagentName(team.name, name) === type);
      if (!member) return;
      absent.delete(member);
      record({ type: 'member_result', member, text: resultIn(withoutSecrets(lastMessage, settings)) });
    },
    async close({ record, state }, isDone) {
      if (absent.size > 0) record({ type: 'notice', text: `These members have not run: ${[...absent].join(', ')}.` });
      try {
        record(snapshotOf(board));
        await board.finish(isDone && board.tasks().every(({ status }) => status === 'done') ? 'ok' : 'partial');
        const run = { format: 1, task: task.directory, results: state().history.memberResults };
        new BoardFolder(team.name, team.stateDirectory).write(`runs/${task.id}.json`, run);
      } catch (error) {
        record({ type: 'notice', text: `The board could not be closed: ${messageOf(error)}` });
      }
    },
  };
}

function absentMembers({ name }: LedTeam, absent: Set<string>): string | undefined {
  if (absent.size === 0) return undefined;
  const types = [...absent].map((member) => subagentName(name, member)).join(', ');
  return `These members have not run: ${types}. Start each with your subagent tool, by that type, and wait for its answer.`;
}

/** Older tasks on the board may be for another goal. */
function unfinishedWork({ name, stateDirectory }: LedTeam, since: string): string | undefined {
  const left = openBoard(name, stateDirectory)
    .tasks()
    .filter(({ status, created_at }) => (status === 'open' || status === 'claimed') && created_at >= since);
  if (left.length === 0) return undefined;
  return `The board still has unfinished tasks: ${nameSome(
    left.map(({ id }) => id),
    20,
  )}. Complete each, or mark it as failed and say why.`;
}

/** The last such line, also where a model has put Markdown around its label. */
export function resultIn(message: string): string | undefined {
  const label = /^[ \t>*_`-]{0,8}TEAM-RESULT(?:[*_`]*:(?:\*\*|__)?)(.*)$/gm;
  const line = [...message.matchAll(label)].at(-1)?.[1]?.trim();
  return line ? shorten(line, 1_000) : undefined;
}

/** The host's own commands, limited to this one board. No word from the sandbox names a path. */
async function answer(board: Board, name: string, words: string[]): Promise<Answer> {
  let text = '';
  const write = (more: string): void => {
    text += more;
  };
  const program = new Command('codeflower team').exitOverride().configureOutput({ writeOut: write, writeErr: write });
  addBoardCommands(program, {
    options: [],
    open(team) {
      if (team !== name) throw new UserError(`This task has only the board of ${name}.`);
      return { ...board, finish: refuseFinish };
    },
    show: (isJson, value, rows) =>
      write(
        isJson
          ? JSON.stringify(value)
          : rows()
              .map((row) => row.join('  '))
              .join('\n'),
      ),
  });
  try {
    await program.parseAsync(words, { from: 'user' });
    return { isOk: true, text };
  } catch (error) {
    return error instanceof CommanderError
      ? { isOk: error.exitCode === 0, text }
      : { isOk: false, text: messageOf(error) };
  }
}

/** If the supervisor were killed, the leader's own "ok" would stay on the board. */
function refuseFinish(): never {
  throw new UserError('codeflower finishes this board when the task ends.');
}

function snapshotOf(board: Board): NewEvent<'board'> {
  const [tasks, notes] = [board.tasks(), board.notes()];
  const short = (text = ''): string => shorten(text, 500);
  return {
    type: 'board',
    directory: board.directory,
    tasks: tasks.slice(-reportLimit).map(({ id, status, title, claimed_by, result }) => ({
      id,
      status,
      title: short(title),
      actor: short(claimed_by),
      result: short(result),
    })),
    notes: notes.slice(-reportLimit).map(({ actor, text }) => ({ actor, text: short(text) })),
    leftOut: Math.max(0, tasks.length - reportLimit) + Math.max(0, notes.length - reportLimit),
  };
}
