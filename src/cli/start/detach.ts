import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { readStatus } from '../../store/journal-tail.ts';
import { type DetachedReply, type DetachedRequest, detachTask } from '../../task/detach.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import { abandonPlan } from '../../task/plan/plan.ts';
import { print, printJson } from '../../terminal/output.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { backgroundLines } from '../../work/event-lines.ts';
import { planTask, readRequest } from './plan-task.ts';
import { runPlan } from './run-plan.ts';

/** `task --detach`. */
export async function detachCommand(words: string[], flags: TaskRequest & { outputMode?: string }): Promise<void> {
  const { text, request } = await readRequest('task', words, flags);
  const started = await detachTask({ text, flags: request });
  if (flags.outputMode === 'json') printJson(started);
  else print(backgroundLines('Task', started.directory));
}

/** What `task --detach` starts. */
export async function detachedCommand(): Promise<void> {
  if (!process.send) throw new UserError('This is a part of "codeflower task --detach". Run that.');
  const [{ text, flags }] = (await once(process, 'message')) as [DetachedRequest];
  try {
    const plan = await planTask(text, flags, await loadConfig(flags.config));
    if (!process.connected) return await abandonPlan(plan);
    const running = runPlan(plan, 'json', { isDetached: true });
    await Promise.race([running, recordedStart(plan)]);
    await answer({ id: plan.task.id, directory: plan.task.directory, pid: process.pid });
    await running;
  } catch (error) {
    await answer({ problem: messageOf(error), exitCode: error instanceof UserError ? error.exitCode : 1 });
    throw error;
  }
}

/** Until then, `wait` would take the outcome of the attempt before. */
async function recordedStart({ task, stateBefore }: TaskPlan): Promise<void> {
  while (readStatus(task).attempt <= (stateBefore.attempt?.attempt ?? 0)) await sleep(10);
}

/** The task goes on whether or not anyone listens. */
function answer(reply: DetachedReply): Promise<unknown> {
  return new Promise((resolve) => process.send?.(reply, resolve));
}
