import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { liesIn } from '../../paths/place.ts';
import { linksOnTheWay, realLocation } from '../../paths/real-location.ts';
import { occupy } from '../../sandbox/guards/guards.ts';
import { UserError } from '../../text/user-error.ts';
import { textOf } from '../raw-path.ts';
import type { ListedRepository } from '../repository.ts';
import { trustedPaths } from '../trusted-paths.ts';

/** The paths in `writable` folders that the user's git trusts. It makes those that are missing, or the agent could. */
export function protectedPaths(repository: ListedRepository, writable: string[]): string[] {
  const { folders, files, likely } = trustedPaths(repository);
  const isWritable = (path: string): boolean => writable.some((source) => liesIn(path, source));
  const refuse = (problem: string): never => {
    throw new UserError(`The git of ${repository.workTree} ${problem}`);
  };
  const realFolders = [...folders.map((path) => realLocation(path)), ...emptySubmodules(repository)];
  const realFiles = [...files, ...likely].map((path) => realLocation(path));
  const holder = realFolders.find((folder) => writable.some((source) => liesIn(source, folder)));
  if (holder) refuse(`trusts ${holder}, which the agent is to write. Change core.hooksPath, or name another folder.`);
  const link = [...folders, ...files]
    .flatMap((path) => linksOnTheWay(path))
    .find((path) => isWritable(path) && !realFolders.some((folder) => liesIn(path, folder)));
  if (link)
    refuse(
      `finds hooks or settings through the link ${link}, which the agent could redirect. Use its target in its place.`,
    );
  for (const path of realFolders.filter(isWritable)) if (!existsSync(path)) occupy(path, 'folder');
  for (const path of realFiles.filter(isWritable)) if (!existsSync(path)) occupy(path, 'file');
  const outsideFolders = realFiles.filter((file) => !realFolders.some((folder) => liesIn(file, folder)));
  return [...realFolders, ...outsideFolders].filter(isWritable);
}

/** `git status` enters a submodule as soon as it has a `.git`. */
function emptySubmodules({ workTree, submodules }: ListedRepository): string[] {
  return submodules
    .map((path) => join(workTree, textOf(path)))
    .filter((path) => realLocation(path) === path && !existsSync(join(path, '.git')))
    .filter((path) => !existsSync(path) || lstatSync(path).isDirectory());
}
