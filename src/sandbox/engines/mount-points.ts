import { closeSync, lstatSync, mkdirSync, openSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { codeOf, UserError } from '../../schema/user-error.ts';
import type { Mount } from '../engine.ts';

/** The engine's own mounts and then the task's, which win on the same target, with nested mount points made. */
export function prepareMounts(own: Mount[], asked: Mount[]): Mount[] {
  for (const mount of asked) {
    const outer = asked.findLast(({ target }) => isInside(mount.target, target));
    if (outer?.writable) createMountPoint(mount, outer);
  }
  return [...own.filter(({ target }) => !asked.some((mount) => mount.target === target)), ...asked];
}

export function isInside(path: string, folder: string): boolean {
  return path.startsWith(`${folder}/`);
}

/** Docker would make it as root, in the user's folder, and Apptainer would not make it at all. */
function createMountPoint(mount: Mount, outer: Mount): void {
  const names = relative(outer.target, mount.target).split('/');
  const isFile = !statSync(mount.source).isDirectory();
  let path = outer.source;
  for (const [index, name] of names.entries()) {
    path = join(path, name);
    try {
      if (isFile && index === names.length - 1) closeSync(openSync(path, 'wx'));
      else mkdirSync(path);
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
    // An earlier sandbox could have left a link here, to steer the host elsewhere.
    if (lstatSync(path).isSymbolicLink()) {
      throw new UserError(`Cannot mount ${mount.target}, because ${path} is a symbolic link. Remove the link.`);
    }
  }
}
