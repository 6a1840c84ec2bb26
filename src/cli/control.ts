import { awaitClosing } from '../cluster/await-release.ts';
import type { Control } from '../cluster/control-task.ts';
import { loadConfig } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { controlWork } from '../runs/control-work.ts';
import type { NewLimits } from '../runs/resume-command.ts';
import { UserError } from '../schema/user-error.ts';
import { isRun } from '../store/task-folder.ts';
import { locateTask } from '../task/continued-task.ts';
import { print, printError } from '../terminal/output.ts';

/** `steer`, `pause`, `resume` and `cancel`. */
export async function controlCommand(
  kind: Control,
  [name = '', text = '']: string[],
  flags: TaskFlags & NewLimits,
): Promise<void> {
  const config = await loadConfig(flags.config);
  const task = locateTask(name, flags, config);
  const { maxCalls, maxCost, maxTokens, timeout } = flags;
  if ((maxCalls ?? maxCost ?? maxTokens ?? timeout) === undefined)
    return print(await controlWork(task, kind, text, config, printError));
  if (!isRun(task))
    throw new UserError(`${task.id} is a task, whose limits "resume" does not change. Give them to --continue.`);
  await awaitClosing(task);
  print(await (await import('../runs/control-run.ts')).restartRun(task, config, flags));
}
