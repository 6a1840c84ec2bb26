import type { Config } from '../config/config.ts';
import { currentHolder } from '../store/lease.ts';
import { isRun, type TaskFolder } from '../store/task-folder.ts';
import { awaitClosing } from './await-release.ts';
import { type Control, controlTask } from './control-task.ts';

/** Controls a task or a run, and restarts a run that has stopped. Without `warn`, warnings end the reply. */
export async function controlWork(
  task: TaskFolder,
  kind: Control,
  text: string,
  config: Config,
  warn?: (text: string) => void,
): Promise<string> {
  if (kind === 'resume' && isRun(task)) {
    await awaitClosing(task);
    if (!currentHolder(task.lease)) return (await import('../runs/control-run.ts')).restartRun(task, config);
  }
  const warnings: string[] = [];
  const result = await controlTask(task, kind, text, warn ?? ((warning) => warnings.push(warning)));
  return [result, ...warnings].join('\n');
}
