import { UserError } from '../../text/user-error.ts';
import type { Board, Claimant } from '../api.ts';
import type { BoardTask } from './records.ts';

/** Returns the task as it is to be stored, or throws. It changes nothing itself. */
export type Rule = (tasks: BoardTask[], now: Date) => BoardTask;

const usualLeaseSec = 900;
const longestLeaseSec = 366 * 86_400;

/** It can depend only on tasks that exist, so no cycle can form. */
export function add({ title, detail, dependsOn = [] }: Parameters<Board['add']>[0]): Rule {
  return (tasks, now) => {
    if (!title.trim()) throw new UserError('The title is empty. Say what is to be done.');
    for (const id of dependsOn) findTask(tasks, id);
    const last = tasks.reduce((most, { id }) => Math.max(most, Number(id.slice('task-'.length)) || 0), 0);
    const at = now.toISOString();
    const id = `task-${String(last + 1).padStart(3, '0')}`;
    return { id, title, detail, depends_on: [...new Set(dependsOn)], status: 'open', created_at: at, updated_at: at };
  };
}

export function claim(id: string | undefined, by: Claimant): Rule {
  return (tasks, now) => {
    const done = new Set(tasks.filter(({ status }) => status === 'done').map((task) => task.id));
    const isFree = (task: BoardTask): boolean => task.status === 'open' || hasExpired(task, now);
    const awaited = (task: BoardTask): string[] => task.depends_on.filter((other) => !done.has(other));
    const task =
      id === undefined ? tasks.find((each) => isFree(each) && awaited(each).length === 0) : findTask(tasks, id);
    if (!task) throw new UserError('No task is ready: each has ended, is claimed, or waits for another.', 2);
    if (!isFree(task)) throw refusal(task, 'claimed');
    if (awaited(task).length > 0)
      throw new UserError(`${id} waits for ${awaited(task).join(', ')}. Complete that first.`);
    return leased(task, by, now);
  };
}

export function renew(id: string, by: Claimant): Rule {
  return (tasks, now) => leased(heldTask(tasks, id, by.actor, 'renewed'), by, now);
}

export function end(status: 'done' | 'failed', ...[id, { actor, result, meta }]: Parameters<Board['complete']>): Rule {
  return (tasks, now) => ({
    ...heldTask(tasks, id, actor, 'ended'),
    status,
    lease_expires_at: undefined,
    result,
    result_meta: meta,
    updated_at: now.toISOString(),
  });
}

export function reopen(id: string): Rule {
  return (tasks, now) => {
    const task = findTask(tasks, id);
    if (task.status !== 'claimed') throw refusal(task, 'reopened');
    return opened(task, now);
  };
}

export function reclaimed(tasks: BoardTask[], now: Date): BoardTask[] {
  return tasks.map((task) => (hasExpired(task, now) ? opened(task, now) : task));
}

export function findTask(tasks: BoardTask[], id: string): BoardTask {
  const task = tasks.find((each) => each.id === id);
  if (!task) throw new UserError(`The board has no task "${id}". "codeflower team task list" shows their IDs.`);
  return task;
}

/** A lease that has run out still counts, until someone takes the task over. */
function heldTask(tasks: BoardTask[], id: string, actor: string, verb: string): BoardTask {
  const task = findTask(tasks, id);
  if (task.status !== 'claimed' || task.claimed_by !== actor) throw refusal(task, `${verb} by ${actor}`);
  return task;
}

function leased(task: BoardTask, { actor, leaseSec = usualLeaseSec }: Claimant, now: Date): BoardTask {
  if (!(leaseSec > 0 && leaseSec <= longestLeaseSec))
    throw new UserError(`A lease cannot last ${leaseSec} seconds. Give a number from 1 to ${longestLeaseSec}.`);
  const lease_expires_at = new Date(now.getTime() + leaseSec * 1000).toISOString();
  return { ...task, status: 'claimed', claimed_by: actor, lease_expires_at, updated_at: now.toISOString() };
}

function opened(task: BoardTask, now: Date): BoardTask {
  return { ...task, status: 'open', claimed_by: undefined, lease_expires_at: undefined, updated_at: now.toISOString() };
}

function hasExpired({ status, lease_expires_at }: BoardTask, now: Date): boolean {
  return status === 'claimed' && !(Date.parse(lease_expires_at ?? '') > now.getTime());
}

function refusal({ id, status, claimed_by, lease_expires_at }: BoardTask, verb: string): UserError {
  const reasons = {
    open: 'it is open. Claim it first',
    claimed: `${claimed_by} holds it until ${lease_expires_at}. Wait, or reopen it`,
    done: 'it is done, which is final. Add a new task',
    failed: 'it has failed, which is final. Add a new task',
  };
  return new UserError(`${id} cannot be ${verb}: ${reasons[status]}.`);
}
