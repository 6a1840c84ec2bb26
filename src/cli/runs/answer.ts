import { loadConfig } from '../../config/config.ts';
import type { TaskFlags } from '../../config/task-flags.ts';
import { answerRun } from '../../runs/control-run.ts';
import { UserError } from '../../schema/user-error.ts';
import { isRun } from '../../store/task-folder.ts';
import { locateTask } from '../../task/continued-task.ts';
import { print } from '../../terminal/output.ts';

export async function answerCommand(name: string, text: string, flags: TaskFlags & { to?: string }): Promise<void> {
  const run = locateTask(name, flags, await loadConfig(flags.config));
  if (!isRun(run)) throw new UserError(`${run.id} is a task, which asks no questions. Use "codeflower steer".`);
  print(`Answered ${(await answerRun(run, 'user', text, flags.to)).key}.`);
}
