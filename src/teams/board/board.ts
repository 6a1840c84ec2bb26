import { parseJson } from '../../text/json.ts';
import { UserError } from '../../text/user-error.ts';
import type { Board } from '../api.ts';
import { checkName } from '../names.ts';
import { BoardFolder } from './folder.ts';
import { type BoardState, type BoardTask, boardNoteSchema, boardStateSchema, tasksFileSchema } from './records.ts';
import * as rules from './rules.ts';

const files = { state: 'state.json', tasks: 'tasks.json', notes: 'journal.jsonl' };

/** Changes take turns under a lease. Reading needs none, as each file is replaced whole or grows by whole lines. */
export function openBoard(team: string, stateDirectory?: string): Board {
  const folder = new BoardFolder(team, stateDirectory);
  const state = (): BoardState => folder.read(files.state, boardStateSchema);
  const tasks = (): BoardTask[] => folder.read(files.tasks, tasksFileSchema).tasks;
  const change = <Value extends object>(file: string, next: (time: Date) => Value): Promise<Value> =>
    folder.locked((checkLock) => {
      const value = next(now());
      checkLock();
      if (file === files.notes) folder.append(file, value);
      else folder.write(file, value);
      return value;
    });
  const changeState = (next: (at: string) => BoardState): Promise<BoardState> =>
    change(files.state, (time) => boardStateSchema.parse(next(time.toISOString())));
  const apply = async (rule: rules.Rule, actor?: string): Promise<BoardTask> => {
    if (actor !== undefined) checkName('member', actor);
    let changed: BoardTask | undefined;
    await change(files.tasks, (time) => {
      const before = tasks();
      const task = rule(before, time);
      // A script can pass anything, and would leave a board that cannot be read.
      tasksFileSchema.parse({ version: 1, tasks: [task] });
      const index = before.findIndex(({ id }) => id === task.id);
      changed = task;
      return { version: 1, tasks: index < 0 ? [...before, task] : before.with(index, task) };
    });
    return changed as BoardTask;
  };

  return {
    directory: folder.directory,
    async init(goal) {
      folder.make();
      return changeState((created_at) => {
        if (!folder.has(files.tasks)) folder.write(files.tasks, { version: 1, tasks: [] });
        const earlier = folder.has(files.state) ? state() : { version: 1 as const, team, members: {}, created_at };
        return { ...earlier, goal, status: 'active', finished_at: undefined, finish_status: undefined };
      });
    },
    state,
    finish: (finish_status) =>
      changeState((finished_at) => ({ ...state(), status: 'finished', finished_at, finish_status })),
    bind: (member, { agentId, nickname }) =>
      changeState((bound_at) => {
        const before = state();
        const bound = { [checkName('member', member)]: { agent_id: agentId, nickname, bound_at } };
        return { ...before, members: { ...before.members, ...bound } };
      }),
    tasks,
    add: (task) => apply(rules.add(task)),
    claim: (id, by) => apply(rules.claim(id, by), by.actor ?? ''),
    renew: (id, by) => apply(rules.renew(id, by), by.actor),
    complete: (id, by) => apply(rules.end('done', id, by), by.actor),
    fail: (id, by) => apply(rules.end('failed', id, by), by.actor),
    reopen: (id, by) => apply(rules.reopen(id), by.actor),
    reclaim: async () =>
      (await change(files.tasks, (time) => ({ version: 1, tasks: rules.reclaimed(tasks(), time) }))).tasks,
    notes({ task } = {}) {
      if (task !== undefined) rules.findTask(tasks(), task);
      else state();
      const lines = folder.has(files.notes) ? folder.readText(files.notes).split('\n') : [];
      const notes = lines.flatMap((line) => boardNoteSchema.safeParse(parseJson(line)).data ?? []);
      return task ? notes.filter(({ task_id }) => task_id === task) : notes;
    },
    note: ({ actor, text, kind = 'note', task }) =>
      change(files.notes, (time) => {
        if (task !== undefined) rules.findTask(tasks(), task);
        return boardNoteSchema.parse({
          ts: time.toISOString(),
          actor: checkName('member', actor),
          kind,
          text,
          task_id: task,
        });
      }),
  };
}

function now(): Date {
  const fixed = process.env.CODEX_TEAMS_NOW;
  const time = fixed ? new Date(fixed) : new Date();
  if (!Number.isNaN(time.getTime())) return time;
  throw new UserError(`$CODEX_TEAMS_NOW "${fixed}" is not a time. Give one such as 2030-01-31T12:00:00Z, or unset it.`);
}
