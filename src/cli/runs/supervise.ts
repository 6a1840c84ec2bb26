import { loadConfig } from '../../config/config.ts';
import { superviseRun } from '../../runs/supervise-run.ts';
import { taskFolder } from '../../store/task-folder.ts';
import { keepAwake, obeySignals } from '../signals.ts';

/** What `startRun` starts. */
export async function superviseCommand(directory: string, flags: { config?: string }): Promise<void> {
  const stop = new AbortController();
  obeySignals('run', { stop: (_, reason) => stop.abort(reason) });
  await keepAwake();
  await superviseRun(taskFolder(directory), await loadConfig(flags.config), stop.signal);
}
