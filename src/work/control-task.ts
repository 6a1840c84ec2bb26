import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { readContinueCommand } from '../store/continue-command.ts';
import { type InboxMessage, isWaiting, post } from '../store/inbox.ts';
import { readEvents } from '../store/journal.ts';
import { currentHolder } from '../store/lease.ts';
import { isRun, isStep, type TaskFolder } from '../store/task-folder.ts';
import { messageOf, UserError } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import { statusOf } from './status.ts';

const guidanceLimit = 100_000;
const patienceMs = { steer: 3_000, pause: 15_000, resume: 15_000, cancel: 15_000 };
const pastTense = { pause: 'paused', resume: 'running', cancel: 'stopped' };

export type Control = Exclude<InboxMessage['kind'], 'answer'>;

/** Returns what came of it, in words. It needs only the task's folder, so it works from any node. */
export async function controlTask(
  task: TaskFolder,
  kind: Control,
  text: string,
  warn: (text: string) => void,
): Promise<string> {
  const name = `${isRun(task) ? 'Run' : 'Task'} ${task.id}`;
  if (kind === 'steer' && (!text.trim() || text.length > guidanceLimit)) {
    throw new UserError(
      `The guidance is ${text.trim() ? 'too long' : 'empty'}. Give 1 to ${guidanceLimit} characters.`,
    );
  }
  const isRunning = (): boolean => currentHolder(task.lease) !== undefined;
  if (kind === 'cancel' && (await cancelJobs(task, warn)) && !isRunning()) return `${name} is out of the queue.`;
  if (!isRunning()) throw await notRunning(task);
  const id = post(task, kind, text);
  const isPending = (): boolean => isRunning() && (kind === 'cancel' || isWaiting(task, id));
  for (let waited = 0; isPending() && waited < patienceMs[kind]; waited += 100) await sleep(100);
  if (kind === 'steer') return reportGuidance(task, id, isRunning());
  const holder = isPending() && currentHolder(task.lease);
  if (holder) {
    throw new UserError(
      `${name} has not answered. The request waits in its inbox; is its job suspended? If its process is stopped, run "kill -CONT ${holder.pid}" on ${holder.host}.`,
    );
  }
  return `${name} ${isRunning() || kind === 'cancel' ? `is ${pastTense[kind]}` : 'has ended'}.`;
}

/** Returns whether the task was waiting for a job. */
async function cancelJobs(task: TaskFolder, warn: (text: string) => void): Promise<boolean> {
  const status = await statusOf(task);
  const isRunning = status.state === 'running';
  if (status.state === 'ended' || (isRunning && !existsSync(task.submission))) return false;
  await (await import('../slurm/withdraw.ts')).withdrawJobs(task, status).catch((error: unknown) => {
    if (!existsSync(task.submission)) throw error;
    warn(`Its jobs stay in the queue, but will do nothing. ${messageOf(error)}`);
  });
  return !isRunning;
}

async function notRunning(task: TaskFolder): Promise<UserError> {
  if (isRun(task))
    return new UserError(`Run ${task.id} is not running. See why: codeflower result ${shellWord(task.directory)}`);
  const { state, job } = await statusOf(task);
  const cure =
    state === 'queued'
      ? `It waits for job ${job?.id}; try again once that runs.`
      : `To go on with it: ${readContinueCommand(task)}`;
  return new UserError(`Task ${task.id} is not running. ${cure}`);
}

async function reportGuidance(task: TaskFolder, id: string, isRunning: boolean): Promise<string> {
  if (isWaiting(task, id))
    return `Guidance queued. The agent gets it ${isRunning ? 'at its next step' : 'when the task is continued'}.`;
  for await (const event of readEvents(task)) {
    if (event.type === 'guidance' && event.id === id && event.status === 'delivered') return 'Guidance delivered.';
  }
  if (isRun(task) || isStep(task))
    throw new UserError(`Guidance undelivered: the ${isRun(task) ? 'run' : 'step'} ended first.`);
  throw new UserError(
    `Guidance undelivered: the task ended first. Give it as a follow-up: ${readContinueCommand(task)} "…"`,
  );
}
