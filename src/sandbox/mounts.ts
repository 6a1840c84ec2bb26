import { lstatSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isInside } from '../schema/paths.ts';
import type { Folder } from '../schema/spec.ts';
import { UserError } from '../schema/user-error.ts';
import type { Mount } from './engine.ts';
import type { Scratch } from './scratch.ts';

/**
 * Adds what keeps a mount's promise when it lies inside another on the host, and sorts parents first.
 * Where a mount contains one of the `hidden` real paths, it shows an empty folder or file in its place.
 */
export function arrangeMounts(
  mounts: Mount[],
  hidden: string[],
  scratch: Pick<Scratch, 'emptyDirectory' | 'emptyFile'>,
): Mount[] {
  const arranged = new Map(mounts.map((mount) => [mount.target, mount]));
  const isWritable = (path: string): boolean =>
    mounts.filter(({ source }) => isInside(path, source)).sort((a, b) => b.source.length - a.source.length)[0]
      ?.writable ?? false;
  for (const outer of mounts) {
    const contains = (path: string): boolean => path !== outer.source && isInside(path, outer.source);
    const covered = hidden.filter(contains);
    // Through a writable mount, the agent could change an inner one's files, or put a link in its place.
    const inner = outer.writable ? mounts.map(({ source }) => source).filter(contains) : [];
    for (const path of [...covered, ...inner]) {
      let source = outer.source;
      for (const step of outer.writable ? relative(source, path).split('/') : [relative(source, path)]) {
        source = join(source, step);
        const target = join(outer.target, relative(outer.source, source));
        const isCovered = covered.some((folder) => isInside(source, folder));
        if (isCovered && covered.some((folder) => folder !== source && isInside(source, folder))) break;
        const empty = (): string => (lstatSync(source).isFile() ? scratch.emptyFile : scratch.emptyDirectory);
        const mount = isCovered ? { source: empty(), writable: false } : { source, writable: isWritable(source) };
        if (!arranged.has(target)) arranged.set(target, { ...mount, target });
      }
    }
  }
  return [...arranged.values()].sort((a, b) => (a.target < b.target ? -1 : 1));
}

export function inodeOf(path: string): string {
  return String(lstatSync(path, { bigint: true }).ino);
}

/** A sandbox that could write the folder's parent may have put a link to somewhere else in its place. */
export function verifyFolder({ source, inode }: Folder): void {
  let problem = 'is no longer the folder that this task was given';
  try {
    // An editor saves a file by replacing it, so only a folder is held to its inode.
    if (realpathSync(source) === source && (inodeOf(source) === inode || lstatSync(source).isFile())) return;
  } catch {
    problem = 'is gone';
  }
  throw new UserError(`${source} ${problem}. Put it back, or start a new task.`);
}
