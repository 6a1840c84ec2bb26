import { existsSync, statSync } from 'node:fs';
import { userPath } from './user-path.ts';

/** The files that a shell command seems to name, such as its script. */
export function filesNamedBy(command: string, directory?: string): string[] {
  const quoted = [...command.matchAll(/"([^"]*)"|'([^']*)'/g)].map(([, double, single]) => double ?? single ?? '');
  return [...quoted, ...command.split(/[\s"'!;|&]+/)]
    .map((word) => userPath(word.replace(/^\$(HOME|\{HOME\})\//, '~/'), directory))
    .filter((path) => existsSync(path) && statSync(path).isFile());
}
