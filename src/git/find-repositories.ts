import { accessSync, chmodSync, constants, lstatSync, readdirSync } from 'node:fs';
import { setImmediate as breathe } from 'node:timers/promises';
import { codeOf } from '../text/user-error.ts';
import { bytesOf, type RawPath } from './raw-path.ts';

export interface Search {
  roots: RawPath[];
  /** Not entered. */
  skipped: RawPath[];
}

export interface Findings {
  marks: RawPath[];
  /** Folders that could not be read, as when a path is too long. */
  unsearched: RawPath[];
}

interface Entry {
  name: RawPath;
  isFolder: boolean;
}

/**
 * Finds what makes git take a folder for a repository: a `.git`, or the HEAD of a bare one. It reads names only,
 * and follows no link. `isEntered` says whether to look inside such a repository's own files as well.
 */
export async function findMarks(
  { roots, skipped }: Search,
  isEntered: (mark: RawPath) => boolean = () => false,
): Promise<Findings> {
  const closed = new Set([...roots, ...skipped]);
  const marks: RawPath[] = [];
  const unsearched: RawPath[] = [];
  let count = 0;
  const visit = (folder: RawPath): Promise<void> =>
    withAccess(folder, constants.R_OK | constants.X_OK, async () => {
      if (++count % 500 === 0) await breathe();
      const entries = entriesOf(folder);
      // A Mac's disk ignores case.
      const named = (name: string): Entry[] => entries.filter((entry) => entry.name.toLowerCase() === name);
      const has = (name: string): boolean => named(name).length > 0;
      const pathOf = ({ name }: Entry): RawPath => `${folder}/${name}`;
      const isBare = has('head') && (has('commondir') || (has('objects') && has('refs')));
      const heads = (isBare ? named('head') : []).filter((entry) => !entry.isFolder).map(pathOf);
      const dotGits = named('.git').map(pathOf);
      marks.push(...heads, ...dotGits);
      if (!heads.every(isEntered)) return;
      for (const path of entries.filter((entry) => entry.isFolder).map(pathOf))
        if (!closed.has(path) && (!dotGits.includes(path) || isEntered(path))) await visit(path);
    }).catch((error: unknown) => {
      if (codeOf(error) !== 'ENOENT') unsearched.push(folder);
    });
  for (const root of new Set(roots)) await visit(root);
  return { marks, unsearched };
}

export function isDotGit(mark: RawPath): boolean {
  return mark.toLowerCase().endsWith('/.git');
}

/** git needs no right to list or change a folder, so a repository could be kept from us behind its mode. */
export async function withAccess(folder: RawPath, rights: number, work: () => Promise<void>): Promise<void> {
  const path = bytesOf(folder);
  try {
    accessSync(path, rights);
  } catch (error) {
    if (codeOf(error) !== 'EACCES') throw error;
    const stats = lstatSync(path);
    // No sandbox of this user's could have closed another's folder.
    if (!stats.isDirectory() || stats.uid !== process.getuid?.()) return rights & constants.W_OK ? work() : undefined;
    chmodSync(path, stats.mode | 0o700);
    return work().finally(() => chmodSync(path, stats.mode));
  }
  return work();
}

function entriesOf(folder: RawPath): Entry[] {
  return readdirSync(bytesOf(folder), { withFileTypes: true, encoding: 'buffer' }).map((entry) => ({
    name: entry.name.toString('latin1'),
    isFolder: entry.isDirectory(),
  }));
}
