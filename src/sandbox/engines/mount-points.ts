import { closeSync, lstatSync, mkdirSync, openSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isInside } from '../../paths/is-inside.ts';
import { codeOf, UserError } from '../../text/user-error.ts';
import type { Mount } from '../engine.ts';
import { parentsFirst } from '../guards/mounts.ts';

/** The engine's own mounts and the task's, which win on the same target: outer ones first, with mount points made. */
export function prepareMounts(own: Mount[], asked: Mount[]): Mount[] {
  const byTarget = new Map([...own, ...asked].map((mount) => [mount.target, mount]));
  const mounts = parentsFirst([...byTarget.values()]);
  for (const mount of mounts) {
    const outer = mounts.findLast((other) => other !== mount && isInside(mount.target, other.target));
    if (outer?.writable) createMountPoint(mount, outer);
  }
  return mounts;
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
