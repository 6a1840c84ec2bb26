import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { standingOf } from '../cluster/standing.ts';
import { loadConfig } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { messageOf, UserError } from '../schema/user-error.ts';
import { continueCommand } from '../schema/wording.ts';
import { isWaiting, type Letter, post } from '../store/inbox.ts';
import { readEvents } from '../store/journal.ts';
import { currentHolder } from '../store/lease.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { locateTask } from '../task/continued-task.ts';
import { print, printError } from '../terminal/output.ts';

const guidanceLimit = 100_000;
const patienceMs = { steer: 3_000, pause: 15_000, resume: 15_000, cancel: 15_000 };
const pastTense = { pause: 'paused', resume: 'running', cancel: 'stopped' };

/** `steer`, `pause`, `resume` and `cancel`. They need only the task's folder, so they work from any node. */
export async function controlCommand(
  kind: Letter['kind'],
  [name = '', text = '']: string[],
  flags: TaskFlags,
): Promise<void> {
  const task = locateTask(name, flags, await loadConfig(flags.config));
  if (kind === 'steer' && (!text.trim() || text.length > guidanceLimit)) {
    throw new UserError(
      `The guidance is ${text.trim() ? 'too long' : 'empty'}. Give 1 to ${guidanceLimit} characters.`,
    );
  }
  const isRunning = (): boolean => currentHolder(task.lease) !== undefined;
  if (kind === 'cancel' && (await cancelJobs(task)) && !isRunning())
    return print(`Task ${task.id} is out of the queue.`);
  if (!isRunning()) throw await notRunning(task);
  const id = post(task, kind, text);
  const isPending = (): boolean => isRunning() && (kind === 'cancel' || isWaiting(task, id));
  for (let waited = 0; isPending() && waited < patienceMs[kind]; waited += 100) await sleep(100);
  if (kind === 'steer') return reportGuidance(task, id, isRunning());
  if (isPending())
    throw new UserError(`Task ${task.id} has not answered. The request waits in its inbox; is its job suspended?`);
  print(`Task ${task.id} ${isRunning() || kind === 'cancel' ? `is ${pastTense[kind]}` : 'has ended'}.`);
}

/** Returns whether the task was waiting for a job. */
async function cancelJobs(task: TaskFolder): Promise<boolean> {
  const standing = await standingOf(task);
  const isRunning = standing.state === 'running';
  if (standing.state === 'ended' || (isRunning && !existsSync(task.submission))) return false;
  await (await import('../cluster/withdraw.ts')).withdrawJobs(task, standing).catch((error: unknown) => {
    if (!existsSync(task.submission)) throw error;
    printError(`Its jobs stay in the queue, but will do nothing. ${messageOf(error)}`);
  });
  return !isRunning;
}

async function notRunning(task: TaskFolder): Promise<UserError> {
  const { state, job } = await standingOf(task);
  const cure =
    state === 'queued'
      ? `It waits for job ${job?.id}; try again once that runs.`
      : `To go on with it: ${continueCommand(task.directory)}`;
  return new UserError(`Task ${task.id} is not running. ${cure}`);
}

async function reportGuidance(task: TaskFolder, id: string, isRunning: boolean): Promise<void> {
  if (isWaiting(task, id))
    return print(
      `Guidance queued. The agent gets it ${isRunning ? 'at its next step' : 'when the task is continued'}.`,
    );
  for await (const event of readEvents(task)) {
    if (event.type === 'guidance' && event.id === id && event.status === 'delivered')
      return print('Guidance delivered.');
  }
  throw new UserError(
    `Guidance undelivered: the task ended first. Give it as a follow-up: ${continueCommand(task.directory)} "…"`,
  );
}
