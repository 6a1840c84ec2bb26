import { constants, lstatSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isInside } from '../paths/is-inside.ts';
import { type Findings, findMarks, isDotGit, type Search, withAccess } from './find-repositories.ts';
import { bytesOf, type RawPath } from './raw-path.ts';

export interface Disarming {
  /** The folders that git no longer takes for repositories. */
  disarmed: RawPath[];
  failed: RawPath[];
}

/** Matches a path in what was a `.git`. */
export const disarmedPattern = /(^|\/)\.git\.disarmed(-\d+)?(\/|$)/i;

/** Renames the mark of each repository that is not among those `known`, so that git reads none of its settings. */
export async function disarm(search: Search, known: Findings): Promise<Disarming> {
  const isNew = (mark: RawPath): boolean => !known.marks.includes(mark);
  const { marks, unsearched } = await findMarks(
    { ...search, skipped: [...search.skipped, ...known.unsearched] },
    isNew,
  );
  const added = marks.filter(isNew);
  const result: Disarming = { disarmed: [], failed: unsearched };
  // The innermost first: a .git is a bare repository to a git that is started inside it.
  for (const mark of added.toReversed()) {
    const isPart = added.some((other) => other !== mark && isInside(mark, other));
    try {
      await reaching(dirname(mark), constants.W_OK | constants.X_OK, async () => rename(mark));
      if (!isPart) result.disarmed.unshift(dirname(mark));
    } catch {
      result.failed.push(dirname(mark));
    }
  }
  return result;
}

function reaching(folder: RawPath, rights: number, work: () => Promise<void>): Promise<void> {
  if (folder === '/') return work();
  return reaching(dirname(folder), constants.X_OK, () => withAccess(folder, rights, work));
}

function rename(mark: RawPath): void {
  // Another task's sandbox may be at work in the same folder.
  if (realpathSync.native(bytesOf(dirname(mark)), 'latin1') !== dirname(mark)) throw new Error('a link is on the way');
  let name = `${mark}.disarmed`;
  for (let count = 2; lstatSync(bytesOf(name), { throwIfNoEntry: false }); count++) name = `${mark}.disarmed-${count}`;
  renameSync(bytesOf(mark), bytesOf(name));
  try {
    if (isDotGit(mark) && lstatSync(bytesOf(name)).isDirectory())
      writeFileSync(bytesOf(`${name}/.gitignore`), '*\n', { flag: 'wx' });
  } catch {
    // It is harmless even so. The file only keeps it out of the user's next commit.
  }
}
