import { outcomes } from '../schema/outcome.ts';
import { printError } from '../terminal/output.ts';
import { UserError } from '../text/user-error.ts';

/** What this process supervises. Without `wrapUp` or `warnOfEnd`, their signals stop it as the others do. */
interface Supervised {
  /** On SIGINT. */
  wrapUp?(): void;
  /** On SIGUSR2, with which a scheduler warns that the job's time is nearly over. */
  warnOfEnd?(): void;
  stop(outcome: 'interrupted' | 'failed', reason: string): void;
}

const endSignals: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];
let interrupted: AbortSignal | undefined;
let isStopping = false;

/** Listens until the returned function is called. */
export function onSignals(listener: (signal: NodeJS.Signals) => void, signals = endSignals): () => void {
  // Each running row of a batch may listen, so many listeners are no sign of a leak.
  process.setMaxListeners(0);
  for (const signal of signals) process.on(signal, listener);
  return () => {
    for (const signal of signals) process.off(signal, listener);
  };
}

export function obeySignals(noun: 'task' | 'run' | 'session', work: Supervised): void {
  const stop: Supervised['stop'] = (outcome, reason) => {
    isStopping = true;
    work.stop(outcome, reason);
  };
  onSignals(
    (signal) => {
      if (signal === 'SIGINT' && work.wrapUp) work.wrapUp();
      else if (signal === 'SIGUSR2' && work.warnOfEnd) work.warnOfEnd();
      else stop('interrupted', `The ${noun} was stopped by ${signal}.`);
    },
    [...endSignals, 'SIGUSR2'],
  );
  // Even a fault of ours leaves records, a report and no sandbox.
  process.on('uncaughtException', (error) => stop('failed', `codeflower met an unexpected error: ${error.stack}`));
}

/** Whether the work was told to stop now, in which case this process may soon be killed. */
export function isHurried(): boolean {
  return isStopping;
}

/** Aborts at the first signal that asks this process to end. */
export function interruption(): AbortSignal {
  if (interrupted) return interrupted;
  const stop = new AbortController();
  onSignals(() => stop.abort(), [...endSignals, 'SIGUSR2']);
  interrupted = stop.signal;
  return interrupted;
}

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

/** Its output goes to standard error, so that standard output stays the task's. It cannot change the exit status. */
export async function runOnFinish(command: string, result: object): Promise<void> {
  const { execa } = await import('execa');
  const stop = new AbortController();
  const stopListening = onSignals(() => stop.abort());
  const run = await execa(command, {
    shell: true,
    input: `${JSON.stringify(result, null, 2)}\n`,
    stdout: 2,
    stderr: 2,
    timeout: isStopping ? 3_000 : 600_000,
    cancelSignal: stop.signal,
    reject: false,
  });
  stopListening();
  if (run.failed) printError(`--on-finish: ${run.shortMessage}`);
}

/** Keeps a Mac from sleeping. caffeinate ends by itself when this process does. */
export async function keepAwake(): Promise<void> {
  if (process.platform !== 'darwin') return;
  const { spawn } = await import('node:child_process');
  spawn('caffeinate', ['-i', '-s', '-w', String(process.pid)], { stdio: 'ignore', detached: true })
    .on('error', () => printError('caffeinate did not start, so this Mac may sleep during the task.'))
    .unref();
}

/** A signal ends the wait for a reader that has stopped reading. */
export async function exitWhenWritten(code: number): Promise<never> {
  onSignals(() => process.exit(code));
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  process.exit(code);
}
