import { accessSync, constants, existsSync, lstatSync, readFileSync, rmSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { isInside } from '../paths/is-inside.ts';
import { replaceFile } from '../store/atomic-file.ts';
import { disarmedPattern } from './disarm.ts';
import { bytesOf, joinList, type RawPath, rawPath, splitList } from './raw-path.ts';
import { type GitPlace, git, gitBytes } from './run-git.ts';

/** A git directory of ours, whose index follows a work tree. */
export interface Camera extends GitPlace {
  workTree: string;
  isOurs: true;
  /** The one folder that is looked at, relative to the work tree, as is `skipped`. */
  scope: string;
  /** Never read. */
  skipped: string[];
}

export interface Snapshot {
  tree: string;
  /** Untracked files that are too many or too large, or that cannot be read. */
  omitted: RawPath[];
  /** Untracked repositories, whose files git does not look at. */
  nested: RawPath[];
}

/** For untracked files: a data set that nobody thought to ignore must not fill the disk. */
const snapshotLimits = { bytes: 256 << 20, files: 20_000 };

/**
 * Stores the tracked files as they are now, and the untracked ones that git does not ignore.
 * What a `isStart` snapshot leaves out stays out. It would otherwise pass for the agent's, and a restore would delete it.
 */
export async function takeSnapshot(camera: Camera, isStart: boolean): Promise<Snapshot> {
  const outsideFile = join(camera.gitDirectory, 'left-out');
  const outside = new Set(existsSync(outsideFile) ? splitList(readFileSync(outsideFile)) : []);
  for (const path of camera.skipped) outside.add(rawPath(path));
  const isOutside = (path: RawPath): boolean => path !== '.' && (outside.has(path) || isOutside(dirname(path)));
  // Only a killed supervisor of this task can have left it.
  rmSync(join(camera.gitDirectory, 'index.lock'), { force: true });
  let warnings = '';
  const words = [
    ...['status', '--porcelain', '-z', '-uall', '--ignored=matching', '--ignore-submodules=all', '--no-renames'],
    ...['--', `:(literal)${camera.scope}`, ...camera.skipped.map((path) => `:(exclude,literal)${path}`)],
  ];
  const status = await gitBytes(camera, words, '', { onWarnings: (text) => (warnings = text) });
  const omitted = [...warnings.matchAll(/could not open directory '(.*)\/'/g)].map(([, path = '']) => rawPath(path));
  const [gone, changed, nested, ignored]: [RawPath[], RawPath[], RawPath[], RawPath[]] = [[], [], [], []];
  const untracked: { path: RawPath; size: number; depth: number }[] = [];
  for (const entry of splitList(status)) {
    const [state, path] = [entry[1], entry.slice(3).replace(/\/$/, '')];
    if (state === ' ' || (state === '?' && (isOutside(path) || disarmedPattern.test(path)))) continue;
    if (state === '!') ignored.push(path);
    else if (entry.endsWith('/')) nested.push(path);
    else if (entry[0] !== 'U' && state === 'D') gone.push(path);
    else {
      const stats = statsOf(camera, path);
      if (stats === 'unreadable') omitted.push(path);
      else if (!stats) gone.push(path);
      else if (state === '?') untracked.push({ path, size: stats.size, depth: path.split('/').length });
      else changed.push(path);
    }
  }
  const room = { ...snapshotLimits };
  // A person's own files are nearer the top, and smaller, than installed packages and data.
  for (const { path, size } of untracked.sort((a, b) => a.depth - b.depth || a.size - b.size)) {
    const fits = size <= room.bytes && room.files-- > 0;
    if (fits) room.bytes -= size;
    (fits ? changed : omitted).push(path);
  }
  await updateIndex(camera, ['--force-remove'], gone);
  await updateIndex(camera, ['--add', '--remove', '--replace'], changed);
  if (isStart)
    replaceFile(outsideFile, joinList([...new Set([...outside, ...ignored, ...nested, ...omitted])]), {
      durable: true,
    });
  return { tree: await git(camera, ['write-tree', '--missing-ok']), omitted, nested };
}

/** People mark a file so to keep a local edit out of their commits. That edit is uncommitted work too. */
export async function stopOverlooking(camera: Camera, overlooked: RawPath[]): Promise<void> {
  const present = overlooked.filter((path) => statsOf(camera, path));
  for (const flag of ['--no-assume-unchanged', '--no-skip-worktree']) await updateIndex(camera, [flag], present);
}

/** Stores the files as they are on disk, whatever the index says of them. */
export async function readAnew(camera: Camera, paths: RawPath[]): Promise<void> {
  const isSkipped = (path: RawPath): boolean => camera.skipped.some((other) => isInside(path, rawPath(other)));
  const readable = paths.filter((path) => !isSkipped(path) && typeof statsOf(camera, path) === 'object');
  for (const flag of ['--force-remove', '--add']) await updateIndex(camera, [flag], readable);
}

export async function updateIndex(place: GitPlace, flags: string[], paths: RawPath[]): Promise<void> {
  if (paths.length > 0) await git(place, ['update-index', ...flags, '-z', '--stdin'], joinList(paths));
}

/** Undefined for anything but a file or a link. */
function statsOf({ workTree }: Camera, path: RawPath): Stats | 'unreadable' | undefined {
  const file = bytesOf(join(rawPath(workTree), path));
  try {
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (stats?.isFile()) accessSync(file, constants.R_OK);
    return stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined;
  } catch {
    return 'unreadable';
  }
}
