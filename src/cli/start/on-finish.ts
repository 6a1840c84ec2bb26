import type { TaskResult } from '../../schema/task-state.ts';
import { printError } from '../../terminal/output.ts';

/** Its output goes to standard error, so that standard output stays the task's. It cannot change the exit status. */
export async function runOnFinish(command: string, result: TaskResult, timeout: number): Promise<void> {
  const { execa } = await import('execa');
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  const input = `${JSON.stringify(result, null, 2)}\n`;
  const run = await execa(command, {
    shell: true,
    input,
    stdout: 2,
    stderr: 2,
    timeout,
    cancelSignal: stop.signal,
    reject: false,
  });
  if (run.failed) printError(`--on-finish: ${run.shortMessage}`);
}
