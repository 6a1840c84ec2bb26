import type { Config } from '../../config/config.ts';
import type { PrepareContext } from '../../sandbox/engine.ts';
import { printError } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';

class NotFetched extends UserError {}

/** Fetches and builds nothing without --pull. */
export function fetchContext({ pull }: { pull?: boolean }, config: Config, signal: AbortSignal): PrepareContext {
  return {
    cacheDirectory: config.cacheDirectory,
    progress: printError,
    signal,
    beforeFetch() {
      if (!pull) throw new NotFetched('Not ready yet. The first task prepares it, or "codeflower doctor --pull" now.');
    },
  };
}

export function levelOf(error: unknown): 'untried' | 'failed' {
  return error instanceof NotFetched ? 'untried' : 'failed';
}
