import { loadConfig } from '../../config/config.ts';
import { superviseRun } from '../../runs/supervise-run.ts';
import { taskFolder } from '../../store/task-folder.ts';
import { keepAwake } from '../signals.ts';

/** What `startRun` starts. */
export async function superviseCommand(directory: string, flags: { config?: string }): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => stop.abort(`The run was stopped by ${signal}.`));
  process.on('uncaughtException', (error) => stop.abort(`codeflower met an unexpected error: ${error.stack}`));
  if (process.platform === 'darwin') await keepAwake();
  await superviseRun(taskFolder(directory), await loadConfig(flags.config), stop.signal);
}
