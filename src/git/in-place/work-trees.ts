import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, lstatSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as z from 'zod/mini';
import { isInside } from '../../paths/is-inside.ts';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { Mount } from '../../sandbox/engine.ts';
import type { Guards } from '../../sandbox/guards/mounts.ts';
import { storedFormat } from '../../schema/spec.ts';
import { requireRecord, writeRecord } from '../../store/record.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { createGitDirectory, createPrivateDirectory } from '../private-directory.ts';
import type { ListedRepository, Repository } from '../repository.ts';
import { type RestorePoint, referencesOf, strippedFiles } from '../restore-point.ts';
import { type Camera, readAnew, stopOverlooking } from '../snapshot.ts';
import { type Handover, possibleBranch } from '../take-commits.ts';

/** A --code folder, or a repository inside one. */
export interface WorkTree {
  path: string;
  point: RestorePoint;
  /** Absent unless it is the top of a repository. */
  privateGit: PrivateGit | undefined;
}

export interface Found {
  path: string;
  /** The one that tracks its files. */
  repository: ListedRepository | undefined;
  /** Another work tree of the task has the same repository, and comes first. */
  isShared: boolean;
}

export interface PrivateGit extends Handover {
  /** On the host, and at `target` in a sandbox. */
  directory: string;
  target: string;
  mounts: Mount[];
  standIn: Guards['standIns'][number];
  /** They name paths of the host's, of which git would warn. */
  alternatesFiles: string[];
}

/** How things stood when the task first met the work tree. */
const startSchema = z.object({
  format: z.literal(storedFormat),
  name: z.string(),
  branch: z.string(),
  base: z.optional(z.string()),
  startTips: z.array(z.string()),
});

/**
 * Sets up the git directories of a work tree, or finds those of an earlier attempt.
 * Nothing in `unread` goes into a snapshot.
 */
export async function prepareWorkTree(
  task: TaskFolder,
  { path, repository, isShared }: Found,
  unread: string[],
): Promise<WorkTree> {
  const key = createHash('sha256').update(`${path}\0${repository?.gitDirectory}`).digest('hex').slice(0, 8);
  const folder = join(task.git, key);
  const workTree = repository?.workTree ?? path;
  const camera: Camera = {
    isOurs: true,
    gitDirectory: join(folder, 'snapshots'),
    objects: repository && join(repository.commonDirectory, 'objects'),
    workTree,
    scope: relative(workTree, path) || '.',
    skipped: unread
      .filter((other) => other !== path && isInside(other, path))
      .map((other) => relative(workTree, other)),
  };
  // The worktrees of one repository, and its subfolders, share its references.
  const isTaken = repository?.references.has(referencesOf({ name: task.id }).before);
  const name = isTaken || isShared ? `${task.id}-${key}` : task.id;
  const own = repository?.workTree === path ? repository : undefined;
  const [directory, pointer, startFile] = [join(folder, 'agent'), join(folder, 'pointer'), join(folder, 'start.json')];
  const target = `${sandboxPaths.git}/${key}/git`;
  const objectMounts = objectMountsOf(own, key);

  if (!existsSync(startFile)) {
    // No sandbox has had this folder: none starts before the start file is written.
    rmSync(folder, { recursive: true, force: true });
    createGitDirectory(camera.gitDirectory, repository);
    await stopOverlooking(camera, repository?.overlooked ?? []);
    await readAnew(camera, await strippedFiles(camera, repository?.settings ?? []));
    const branch = possibleBranch(`codeflower/${name}`, repository?.references);
    if (own) {
      createPrivateDirectory(
        directory,
        own,
        branch,
        objectMounts.map((mount) => mount.target),
      );
      const rules = camera.skipped.map((skipped) => `/${skipped.replace(/[^\w/]/gu, '\\$&')}\n`);
      appendFileSync(join(directory, 'info/exclude'), rules.join(''));
      writeFileSync(pointer, `gitdir: ${target}\n`);
    }
    const start = {
      format: storedFormat,
      name,
      branch,
      base: repository?.head,
      startTips: [...(own?.references.values() ?? [])],
    };
    writeRecord(startFile, start);
  }
  const start = requireRecord(startFile, startSchema);
  const home = repository ? { gitDirectory: repository.gitDirectory } : camera;
  const dotGit = join(path, '.git');
  return {
    path,
    point: { camera, home, name: start.name, base: start.base },
    privateGit: own && {
      ...{ repository: home, branch: start.branch, base: start.base, startTips: start.startTips, directory, target },
      mounts: [...objectMounts, { source: directory, target, writable: true }],
      standIn: lstatSync(dotGit).isDirectory()
        ? { path: dotGit, source: directory, writable: true }
        : { path: dotGit, source: pointer, writable: false },
      alternatesFiles: alternatesFilesOf(own),
    },
  };
}

/** Through these, a git in the sandbox reads the user's history. */
export function objectMountsOf(repository: Repository | undefined, key: string): Mount[] {
  return (repository?.objectDirectories ?? []).map((source, index) => ({
    source,
    target: `${sandboxPaths.git}/${key}/objects-${index}`,
    writable: false,
  }));
}

export function alternatesFilesOf({ objectDirectories }: Repository): string[] {
  return objectDirectories.map((objects) => join(objects, 'info/alternates')).filter(existsSync);
}

/** False only if it has neither a new object nor a moved branch. It reads names, and follows no link. */
export function mayHaveCommits({ directory }: PrivateGit): boolean {
  try {
    const objects = join(directory, 'objects');
    return (
      readdirSync(directory).includes('logs') || !lstatSync(objects).isDirectory() || readdirSync(objects).length > 1
    );
  } catch {
    return true;
  }
}
