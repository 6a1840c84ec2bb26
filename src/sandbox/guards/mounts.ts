import { lstatSync, opendirSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isInside } from '../../paths/is-inside.ts';
import { appearancesOf, pathsTo } from '../../paths/place.ts';
import { storedSpelling } from '../../paths/spelling.ts';
import type { Folder } from '../../schema/spec.ts';
import { UserError } from '../../text/user-error.ts';
import type { Mount } from '../engine.ts';
import type { Scratch } from '../scratch.ts';

/** What is put over a real path of the host's, in every mount that contains it. */
export interface Guards {
  /** Shown as an empty folder or file. */
  hidden: string[];
  /** Kept from a read-only mount even if the host makes or replaces them later. They need not exist. */
  secrets?: string[];
  readOnly: string[];
  /** Shown in place of `path`. */
  standIns: { path: string; source: string; writable: boolean }[];
}

export interface Arrangement {
  /** Those that show a folder in its own right. The rest of `arranged` are guards, which a second name could pass. */
  given: Mount[];
  arranged: Mount[];
}

/** How many mounts one protection may add. Each costs an engine some milliseconds, and its command line is finite. */
export const extraMountLimit = 1_000;

/** Adds the guards, and what keeps a mount's promise when it lies inside another on the host. Sorts parents first. */
export function arrangeMounts(
  mounts: Mount[],
  { hidden = [], readOnly = [], standIns = [] }: Partial<Guards>,
  scratch: Pick<Scratch, 'emptyDirectory' | 'emptyFile'>,
): Mount[] {
  const arranged = new Map(mounts.map((mount) => [mount.target, mount]));
  const spelled = mounts.map((mount) => ({ ...mount, source: storedSpelling(mount.source) }));
  // A rule holds wherever the host shows its folder, as it may again through a bind mount.
  const deepestFirst = [...readOnly.map((source) => ({ source, writable: false })), ...spelled]
    .flatMap(({ source, writable }) =>
      (writable ? pathsTo(source) : appearancesOf(source)).map((path) => ({ source: path, writable })),
    )
    .sort((a, b) => b.source.length - a.source.length);
  const shownAt = (path: string, outer: Mount): Omit<Mount, 'target'> => {
    if (hidden.includes(path))
      return { source: lstatSync(path).isDirectory() ? scratch.emptyDirectory : scratch.emptyFile, writable: false };
    const shown = standIns.find((standIn) => standIn.path === path);
    const rule = shown ?? deepestFirst.find(({ source }) => isInside(path, source));
    return { source: shown?.source ?? path, writable: outer.writable && Boolean(rule?.writable) };
  };
  for (const outer of spelled) {
    const contains = (path: string): boolean => path !== outer.source && isInside(path, outer.source);
    const covered = [...hidden, ...standIns.map(({ path }) => path)].filter(contains);
    // Through a writable mount, the agent could change an inner one's files, or put a link in its place.
    const inner = outer.writable ? deepestFirst.map(({ source }) => source).filter(contains) : [];
    for (const path of [...covered, ...inner]) {
      let place = outer.source;
      for (const step of outer.writable ? relative(place, path).split('/') : [relative(place, path)]) {
        place = join(place, step);
        if (covered.some((folder) => folder !== place && isInside(place, folder))) break;
        const target = join(outer.target, relative(outer.source, place));
        if (!arranged.has(target)) arranged.set(target, { ...shownAt(place, outer), target });
      }
    }
  }
  return parentsFirst([...arranged.values()]);
}

export function parentsFirst(mounts: Mount[]): Mount[] {
  return mounts.toSorted((a, b) => (a.target < b.target ? -1 : 1));
}

/** The innermost mount that the sandbox's path `target` lies in. */
export function holderOf(target: string, mounts: Mount[]): Mount | undefined {
  return parentsFirst(mounts.filter((mount) => isInside(target, mount.target))).at(-1);
}

export function joinGuards(first: Guards, second: Guards): Guards {
  return {
    hidden: [...first.hidden, ...second.hidden],
    secrets: [...(first.secrets ?? []), ...(second.secrets ?? [])],
    readOnly: [...first.readOnly, ...second.readOnly],
    standIns: [...first.standIns, ...second.standIns],
  };
}

export function inodeOf(path: string): string {
  return String(lstatSync(path, { bigint: true }).ino);
}

/** It reads one name, however many there are. A folder that cannot be read counts as full. */
export function isEmptyFolder(path: string): boolean {
  try {
    const folder = opendirSync(path, { bufferSize: 1 });
    const first = folder.readSync();
    folder.closeSync();
    return first === null;
  } catch {
    return false;
  }
}

/** A sandbox that could write the folder's parent may have put a link to somewhere else in its place. */
export function verifyFolder({ source, inode }: Folder): void {
  let problem = 'is no longer the folder that this task was given';
  try {
    // An editor saves a file by replacing it, so only a folder is held to its inode.
    if (realpathSync(source) === source && (!inode || inodeOf(source) === inode || lstatSync(source).isFile())) return;
  } catch {
    problem = 'is gone';
  }
  throw new UserError(`${source} ${problem}. Put it back, or start a new task.`);
}
