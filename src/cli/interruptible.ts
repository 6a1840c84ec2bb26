import { outcomes } from '../schema/outcome.ts';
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
