import { outcomes } from '../schema/outcome.ts';
import { UserError } from '../schema/user-error.ts';

/** A signal lets `work` tidy up, and then ends the command with `message`. */
export async function interruptible<Result>(
  message: string,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  return work(stop.signal).catch((error: unknown) => {
    throw stop.signal.aborted ? new UserError(message, outcomes.interrupted.exitCode) : error;
  });
}
