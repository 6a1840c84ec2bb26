import type { Logger } from 'pino';

export type Log = (message: string, details?: object) => void;

const entryLimit = 2_000;

/** For what only a maintainer needs. A task with nothing odd in it loads no logger and leaves no file. */
export function diagnosticLog(file: string, clean: (line: string) => string): Log {
  let logger: Promise<Logger> | undefined;
  let entries = 0;
  return (message, details = {}) => {
    if (++entries > entryLimit) return;
    logger ??= import('pino').then(({ pino, destination }) =>
      pino(
        { hooks: { streamWrite: clean } },
        destination({ dest: file, sync: true }).on('error', () => undefined),
      ),
    );
    logger.then((log) => log.warn(details, message)).catch(() => undefined);
  };
}
