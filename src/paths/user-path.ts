import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** An absolute path, with the `~` that a shell leaves alone inside quotes or after `=`. */
export function userPath(path: string, base = process.cwd()): string {
  return resolve(
    base,
    path.replace(/^~(?=$|\/)/, () => homedir()),
  );
}

/** The files that a shell command seems to name, such as its script. */
export function filesNamedBy(command: string, directory?: string): string[] {
  const quoted = [...command.matchAll(/"([^"]*)"|'([^']*)'/g)].map(([, double, single]) => double ?? single ?? '');
  return [...quoted, ...command.split(/[\s"'!;|&]+/)]
    .map((word) => userPath(word.replace(/^\$(HOME|\{HOME\})\//, '~/'), directory))
    .filter((path) => existsSync(path) && statSync(path).isFile());
}
