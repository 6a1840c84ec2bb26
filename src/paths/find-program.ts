import { delimiter, resolve } from 'node:path';
import { lookThrough } from './look.ts';

/** Where the PATH leads for `name`. Nothing is run. */
export function findProgram(name: string): string | undefined {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  const stats = lookThrough(path);
  return stats?.isFile() === true && (stats.mode & 0o111) !== 0;
}
