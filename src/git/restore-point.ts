import { join, relative } from 'node:path';
import { shellWord } from '../text/wording.ts';
import { type ChangedFile, countChanges } from './changes.ts';
import { joinList, type RawPath, rawPath } from './raw-path.ts';
import { commitTree, type GitPlace, git, gitList, linesOf } from './run-git.ts';
import { type HostGit, takeSnapshot } from './snapshot.ts';

/** The snapshots of one work tree: a line of commits, from `before` to `latest`. */
export interface RestorePoint {
  hostGit: HostGit;
  /** The user's repository, or `hostGit` for a folder that has none. */
  home: GitPlace;
  name: string;
  /** The commit that was checked out when the task began. */
  base: string | undefined;
}

export function referencesOf({ name }: Pick<RestorePoint, 'name'>): { before: string; latest: string } {
  return { before: `refs/codeflower/${name}/before`, latest: `refs/codeflower/${name}/latest` };
}

/** Adds the files as they are now. Returns those that it had to leave out. */
export async function keepFiles(point: RestorePoint, moment: 'start' | 'end'): Promise<RawPath[]> {
  const { before, latest } = referencesOf(point);
  const [{ tree, omitted }, last] = await Promise.all([
    takeSnapshot(point.hostGit, moment === 'start'),
    git(point.home, ['for-each-ref', '--format=%(objectname) %(tree)', latest]),
  ]);
  const [previous, previousTree] = last ? last.split(' ') : [];
  if (tree === previousTree) return omitted;
  const parent = previous ?? point.base;
  const message = `The files at the ${moment} of an attempt at task ${point.name}`;
  const commit = await commitTree(point.hostGit, tree, parent, message);
  const updates = [`update ${latest} ${commit}\n`, previous ? '' : `update ${before} ${commit}\n`];
  await git(point.home, ['update-ref', '--stdin'], updates.join(''));
  return omitted;
}

export async function forget(point: Pick<RestorePoint, 'home' | 'name'>): Promise<void> {
  const deletions = Object.values(referencesOf(point)).map((reference) => `delete ${reference}\n`);
  await git(point.home, ['update-ref', '--stdin'], deletions.join(''));
}

/** Between the first snapshot and the latest, with whole paths. */
export async function changedFiles(point: RestorePoint): Promise<ChangedFile[]> {
  const ends = linesOf(await git(point.home, ['rev-parse', ...Object.values(referencesOf(point))]));
  const files = await countChanges(point.hostGit, ['--ignore-submodules', ...ends]);
  return files.map((file) => ({ ...file, path: join(point.hostGit.workTree, file.path) }));
}

/** A patch, so that it changes nothing if it would overwrite what the user has done since. */
export async function restoreCommand(point: RestorePoint, files: ChangedFile[]): Promise<string> {
  const { hostGit, home } = point;
  const { before, latest } = referencesOf(point);
  const start = `git -C ${shellWord(hostGit.workTree)}${home.isOurs ? ` --git-dir=${shellWord(home.gitDirectory)}` : ''}`;
  // The snapshots have changed files as they are on disk, so the patch must meet them unfiltered.
  const filters = await filtersOf(
    hostGit,
    files.map(({ path }) => rawPath(relative(hostGit.workTree, path))),
  );
  const unfiltered = filters.map(
    (name) => ` -c filter.${name}.${name === 'lfs' ? 'process' : 'clean'}= -c filter.${name}.required=false`,
  );
  const patch = `${start} diff-tree -p --binary ${latest} ${before} | ${start}${unfiltered.join('')} apply --whitespace=nowarn`;
  return filters.includes('lfs') && !home.isOurs ? `${patch} && ${start} lfs checkout` : patch;
}

/** The names of the filters that .gitattributes gives to any of `paths`. */
async function filtersOf(place: GitPlace, paths: RawPath[]): Promise<string[]> {
  const fields = await gitList(place, ['check-attr', '-z', '--stdin', 'filter'], joinList(paths));
  const values = fields.filter((value, index) => index % 3 === 2 && /^(?!(unspecified|unset|set)$)[\w-]+$/.test(value));
  return [...new Set(values)];
}
