import { type Control, controlTask } from '../cluster/control-task.ts';
import { loadConfig } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { isRun } from '../runs/run-folder.ts';
import { currentHolder } from '../store/lease.ts';
import { locateTask } from '../task/continued-task.ts';
import { print, printError } from '../terminal/output.ts';

/** `steer`, `pause`, `resume` and `cancel`. */
export async function controlCommand(kind: Control, [name = '', text = '']: string[], flags: TaskFlags): Promise<void> {
  const config = await loadConfig(flags.config);
  const task = locateTask(name, flags, config);
  if (kind === 'resume' && isRun(task) && !currentHolder(task.lease))
    return print(await (await import('../runs/control-run.ts')).restartRun(task, config));
  print(await controlTask(task, kind, text, printError));
}
