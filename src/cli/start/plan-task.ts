import type { Config } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { planContinuation } from '../../task/plan/continued-task.ts';
import { planNewTask } from '../../task/plan/new-task.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import { UserError } from '../../text/user-error.ts';

export async function planTask(text: string | undefined, flags: TaskRequest, config: Config): Promise<TaskPlan> {
  if (!flags.continue) return planNewTask(required(text), flags, config);
  await (await import('./refuse-queued.ts')).refuseSuspended(flags.continue, flags, config);
  return planContinuation(flags.continue, text, flags, config);
}

/** In a terminal, a missing agent is asked for, and a missing login is made. */
export function planAsking(text: string | undefined, flags: TaskRequest, config: Config): Promise<TaskPlan> {
  return planTask(text, flags, config).catch(async (error: unknown) =>
    (await import('./first-use.ts')).planWithHelp(error, flags, config, (given) => planTask(text, given, config)),
  );
}

function required(text: string | undefined): string {
  if (text === undefined)
    throw new UserError('There is no task. Give it in quotes, with --prompt FILE, or as - for standard input.');
  return text;
}
