import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { answerRun } from '../../runs/control-run.ts';
import type { NewLimits } from '../../runs/resume-command.ts';
import { isRun } from '../../store/task-folder.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { print, printError } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { awaitClosing } from '../../work/await-release.ts';
import type { Control } from '../../work/control-task.ts';
import { controlWork } from '../../work/control-work.ts';

/** `steer`, `pause`, `resume` and `cancel`. */
export async function controlCommand(
  kind: Control,
  [name = '', text = '']: string[],
  flags: TaskRequest & NewLimits,
): Promise<void> {
  const config = await loadConfig(flags.config);
  const task = locateTask(name, flags, config);
  const { maxCalls, maxCost, maxTokens, timeout } = flags;
  if ((maxCalls ?? maxCost ?? maxTokens ?? timeout) === undefined)
    return print(await controlWork(task, kind, text, config, printError));
  if (!isRun(task))
    throw new UserError(`${task.id} is a task, whose limits "resume" does not change. Give them to --continue.`);
  await awaitClosing(task);
  print(await (await import('../../runs/control-run.ts')).restartRun(task, config, flags));
}

export async function answerCommand(name: string, text: string, flags: TaskRequest & { to?: string }): Promise<void> {
  const run = locateTask(name, flags, await loadConfig(flags.config));
  if (!isRun(run)) throw new UserError(`${run.id} is a task, which asks no questions. Use "codeflower steer".`);
  print(`Answered ${(await answerRun(run, 'user', text, flags.to)).key}.`);
}
