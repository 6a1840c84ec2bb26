import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { readStatus } from '../../store/journal-tail.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import { abandonPlan } from '../../task/plan/plan.ts';
import { print, printJson } from '../../terminal/output.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { planTask } from './plan-task.ts';
import { readRequest } from './read-request.ts';
import { runPlan } from './run-plan.ts';

interface Request {
  text: string | undefined;
  flags: TaskRequest;
}

type Reply = { id: string; directory: string; pid: number } | { problem: string; exitCode: number };

/** `task --detach`. The other process makes the plan, so that the lease is its own from the start. */
export async function detachCommand(words: string[], flags: TaskRequest & { outputMode?: string }): Promise<void> {
  const request: Request = { text: await readRequest(words, flags), flags };
  const child = fork(process.argv[1] ?? '', ['detached'], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
  });
  child.send(request);
  const [reply] = (await Promise.race([once(child, 'message'), once(child, 'disconnect')])) as [Reply?];
  if (!reply) throw new UserError("The task's process ended before it began. Run it without --detach to see why.");
  if ('problem' in reply) throw new UserError(reply.problem, reply.exitCode);
  if (flags.outputMode === 'json') return printJson(reply);
  const name = shellWord(reply.directory);
  print(
    `Task folder: ${reply.directory}\nWatch it: codeflower logs --follow ${name}\nWait for it: codeflower wait ${name}`,
  );
}

/** What `task --detach` starts. */
export async function detachedCommand(): Promise<void> {
  if (!process.send) throw new UserError('This is a part of "codeflower task --detach". Run that.');
  const [{ text, flags }] = (await once(process, 'message')) as [Request];
  try {
    const plan = await planTask(text, flags, await loadConfig(flags.config));
    if (!process.connected) return await abandonPlan(plan);
    const running = runPlan({ ...plan, isDetached: true }, 'json');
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
function answer(reply: Reply): Promise<unknown> {
  return new Promise((resolve) => process.send?.(reply, resolve));
}
