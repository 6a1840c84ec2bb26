import { lstatSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { UserError } from '../../text/user-error.ts';
import { isDotGit } from '../find-repositories.ts';
import { type RawPath, rawPath, textOf } from '../raw-path.ts';
import { enclosingWorkTree, type ListedRepository, openListedRepository } from '../repository.ts';
import type { Found } from './work-trees.ts';

export interface Survey {
  /** Every repository that has files in a --code folder. */
  repositories: ListedRepository[];
  workTrees: Found[];
  /** Each `.git`, and each bare repository. */
  gitPaths: string[];
}

/** Each takes several mounts, and an engine's command line is finite. */
const repositoryLimit = 200;

/** Opens the repositories that `marks` point out, and those that the --code folders are parts of. */
export async function survey(codeFolders: string[], marks: RawPath[]): Promise<Survey> {
  if (marks.length > repositoryLimit)
    throw new UserError(
      `--code holds ${marks.length} repositories, and at most ${repositoryLimit} fit. Name those that the work needs.`,
    );
  const gitPaths = marks.map((mark) => gitPathOf(mark, codeFolders));
  const tops = marks.filter(isDotGit).map((mark) => dirname(textOf(mark)));
  const repositories: ListedRepository[] = [];
  const workTrees: Found[] = [];
  for (const path of new Set([...codeFolders, ...tops])) {
    const top = tops.includes(path) ? path : enclosingWorkTree(path);
    const opened = top === undefined ? undefined : await openListedRepository(top);
    if (opened) repositories.push(opened);
    const isTracked = opened?.isConfirmed && (top === path || opened.tracks(rawPath(relative(opened.workTree, path))));
    const repository = isTracked ? opened : undefined;
    const isShared =
      !!repository && workTrees.some((other) => other.repository?.commonDirectory === repository.commonDirectory);
    if (repository || codeFolders.includes(path)) workTrees.push({ path, repository, isShared });
  }
  return { repositories, workTrees, gitPaths };
}

function gitPathOf(mark: RawPath, codeFolders: string[]): string {
  const path = textOf(isDotGit(mark) ? mark : dirname(mark));
  if (rawPath(textOf(mark)) !== mark)
    throw new UserError(`The repository ${path} cannot be protected, as its path is not UTF-8. Rename its folder.`);
  if (codeFolders.includes(path))
    throw new UserError(`--code ${path} is a bare repository. Clone it, and give the clone.`);
  if (lstatSync(path).isSymbolicLink())
    throw new UserError(
      `${path} is a link, which the agent could redirect. Put a file in its place that says "gitdir: TARGET".`,
    );
  return path;
}
