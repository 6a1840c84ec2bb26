import { outcomes } from '../schema/outcome.ts';
import type { TaskResult } from '../schema/task-state.ts';
import { printError } from '../terminal/output.ts';
import { UserError } from '../text/user-error.ts';

let interrupted: AbortSignal | undefined;

/** A signal lets `work` tidy up, and then ends the command with `message`. */
export async function interruptible<Result>(
  message: string,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const signal = interruption();
  return work(signal).catch((error: unknown) => {
    throw signal.aborted ? new UserError(message, outcomes.interrupted.exitCode) : error;
  });
}

/** Aborts at the first signal that asks this process to end. */
export function interruption(): AbortSignal {
  if (interrupted) return interrupted;
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR2']) process.on(signal, () => stop.abort());
  interrupted = stop.signal;
  return interrupted;
}

/** caffeinate ends by itself when this process does. */
export async function keepAwake(): Promise<void> {
  const { spawn } = await import('node:child_process');
  spawn('caffeinate', ['-i', '-s', '-w', String(process.pid)], { stdio: 'ignore', detached: true })
    .on('error', () => printError('caffeinate did not start, so this Mac may sleep during the task.'))
    .unref();
}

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
