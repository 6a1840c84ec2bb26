import { mkdirSync, mkdtempSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { isInside } from '../paths/is-inside.ts';
import { look, namesIn, otherNamesOf, storedSpelling } from '../paths/spelling.ts';
import { UserError } from '../text/user-error.ts';
import type { Mount } from './engine.ts';
import { type Arrangement, extraMountLimit, type Guards, parentsFirst } from './guards/mounts.ts';

/**
 * A guard falls off a file that the host replaces, cannot be put on what does not exist yet, and holds for one spelling.
 * So inside a read-only mount, a folder with any of these is shown as a fresh one, into which its other entries are mounted.
 */
export function withFreshFolders(
  { given, arranged }: Arrangement,
  guards: Partial<Guards>,
  scratch: string,
): Arrangement {
  const { hidden = [], secrets = [] } = guards;
  const byTarget = new Map(arranged.map((mount) => [mount.target, mount]));
  const shown = new Set(given);
  const show = (mount: Mount): void => {
    byTarget.set(mount.target, mount);
    shown.add(mount);
  };
  const withheld = [...hidden, ...secrets];
  for (const outer of given.filter(({ writable }) => !writable)) {
    const top = storedSpelling(outer.source);
    const targetOf = (path: string): string => join(outer.target, relative(top, path));
    const isOverlaid = (folder: string): boolean =>
      given.some(({ target }) => isBelow(target, outer.target) && isInside(targetOf(folder), target));
    const folders = foldersToReplace(top, guards).filter((folder) => !isOverlaid(folder));
    const listings = folders.map((folder) => ({ folder, names: namesIn(folder) }));
    refuseTooMany(top, listings);
    for (const { folder, names } of listings) {
      const fresh = mkdtempSync(join(scratch, 'folder-'));
      show({ source: fresh, target: targetOf(folder), writable: false });
      for (const name of names) {
        const [source, target] = [join(folder, name), targetOf(join(folder, name))];
        const other = byTarget.get(target);
        if (!other && withheld.some((path) => path === source || isCopyOf(source, path))) continue;
        if (!makeEntry(source, join(fresh, name))) continue;
        // The empty entry is all that a hidden path needs.
        if (other && !shown.has(other) && hidden.includes(source)) byTarget.delete(target);
        else show(other ?? { source, target, writable: false });
      }
    }
  }
  const all = parentsFirst([...byTarget.values()]);
  return { given: all.filter((mount) => shown.has(mount)), arranged: all };
}

/** Outer ones first. */
function foldersToReplace(top: string, { hidden = [], standIns = [], secrets = [] }: Partial<Guards>): string[] {
  const covered = [...hidden, ...standIns.map(({ path }) => path)].filter((path) => isBelow(path, top));
  const isOutermost = (path: string): boolean => isBelow(path, top) && !covered.some((other) => isBelow(path, other));
  const folders = new Set<string>();
  for (const path of [...covered, ...secrets].filter(isOutermost)) {
    let isSettled = !secrets.includes(path) || Boolean(look(path)?.isDirectory());
    for (let step = path; step !== top; step = dirname(step)) {
      const folder = dirname(step);
      if (!look(folder)?.isDirectory()) continue;
      if (!isSettled || otherNamesOf(folder, basename(step)).length > 0) folders.add(folder);
      isSettled = true;
    }
  }
  return [...folders].sort();
}

/** Returns whether it is a place for a mount. A link is made again, as an engine would follow it on the host. */
function makeEntry(original: string, path: string): boolean {
  const stats = look(original);
  if (!stats) return false;
  if (stats.isSymbolicLink()) symlinkSync(readlinkSync(original, 'buffer'), path);
  else if (stats.isDirectory()) mkdirSync(path, { recursive: true });
  else writeFileSync(path, '');
  return !stats.isSymbolicLink();
}

/** Programs keep backups and half-written versions beside a file, such as `.claude.json.backup` and `.netrc~`. */
function isCopyOf(path: string, original: string): boolean {
  return basename(original).startsWith('.') && ['.', '~'].some((mark) => path.startsWith(original + mark));
}

function isBelow(path: string, folder: string): boolean {
  return path !== folder && isInside(path, folder);
}

function refuseTooMany(top: string, listings: { folder: string; names: string[] }[]): void {
  const count = listings.reduce((sum, { names }) => sum + names.length, 0);
  if (count <= extraMountLimit) return;
  const [fullest] = listings.toSorted((a, b) => b.names.length - a.names.length);
  throw new UserError(
    `To keep what is hidden in ${top} from the agent, ${count} entries beside it must be mounted one by one, and at most ` +
      `${extraMountLimit} fit. Name only the folders that the work needs, or move files of ${fullest?.folder} into a subfolder.`,
  );
}
