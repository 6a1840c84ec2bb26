import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { answerRun } from '../../runs/control-run.ts';
import { isRun } from '../../store/task-folder.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';

export async function answerCommand(name: string, text: string, flags: TaskRequest & { to?: string }): Promise<void> {
  const run = locateTask(name, flags, await loadConfig(flags.config));
  if (!isRun(run)) throw new UserError(`${run.id} is a task, which asks no questions. Use "codeflower steer".`);
  print(`Answered ${(await answerRun(run, 'user', text, flags.to)).key}.`);
}
