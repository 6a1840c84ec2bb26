import type { Control } from '../cluster/control-task.ts';
import { loadConfig } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { controlWork } from '../runs/control-work.ts';
import { locateTask } from '../task/continued-task.ts';
import { print, printError } from '../terminal/output.ts';

/** `steer`, `pause`, `resume` and `cancel`. */
export async function controlCommand(kind: Control, [name = '', text = '']: string[], flags: TaskFlags): Promise<void> {
  const config = await loadConfig(flags.config);
  const task = locateTask(name, flags, config);
  print(await controlWork(task, kind, text, config, printError));
}
