import { existsSync, lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { isInside } from '../../paths/is-inside.ts';
import { liesIn } from '../../paths/place.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { nameSome } from '../../text/wording.ts';
import { showGits } from '../agent-git.ts';
import type { CodeTask, OpenCode } from '../code-task.ts';
import { findMarks, isDotGit } from '../disarm.ts';
import { type RawPath, rawPath, textOf } from '../raw-path.ts';
import { enclosingWorkTree, type ListedRepository, openListedRepository, type Repository } from '../repository.ts';
import { forget } from '../restore-point.ts';
import { NoGitError } from '../run-git.ts';
import { protectedPaths } from '../trusted-paths.ts';
import { closeCode } from './close-code.ts';
import { endLeftWatches, startWatch } from './watch.ts';
import { type Found, keepWorkTree, prepareWorkTree, type WorkTree } from './work-trees.ts';

export function openCode(owner: CodeTask, hidden: string[]): Promise<OpenCode> {
  return open(owner, hidden).catch(refuse);
}

async function open(owner: CodeTask, hidden: string[]): Promise<OpenCode> {
  const { task, spec, isNew } = owner;
  const sources = (isWanted: (folder: (typeof spec.folders)[number]) => boolean): string[] =>
    spec.folders.filter(isWanted).map(({ source }) => source);
  const codeFolders = sources(({ role }) => role === 'code');
  const writable = sources((folder) => folder.writable);
  const isInCode = (path: string): boolean => codeFolders.some((folder) => isInside(path, folder));
  mkdirSync(task.git, { recursive: true });
  // The user's `git add` must take neither records nor the repositories that agents keep in the workspace.
  const ignoreFile = join(task.project, '.gitignore');
  if (codeFolders.some((folder) => liesIn(task.project, folder)) && !existsSync(ignoreFile))
    writeFileSync(ignoreFile, '*\n');

  const [problem] = await endLeftWatches(owner);
  if (problem) throw new UserError(problem);
  const search = {
    roots: writable.filter((path) => isInCode(path) && !isInside(path, task.directory)).map(rawPath),
    skipped: [...hidden, ...sources((folder) => !folder.writable)].map(rawPath),
  };
  const known = await findMarks(search);
  const { repositories, workTrees: found, gitPaths } = await survey(codeFolders, known.marks);
  const trusted = repositories.flatMap((repository) => protectedPaths(repository, writable));
  const unread = [...hidden, ...sources(({ role }) => role !== 'code'), ...found.map(({ path }) => path)];
  let workTrees: WorkTree[] = [];
  for (const each of found) workTrees.push(await prepareWorkTree(task, each, unread));
  for (const repository of repositories) noteRepository(owner, repository, trusted);
  const agentGits = workTrees.flatMap(({ agentGit }) => agentGit ?? []);
  const endWatch = startWatch(owner, search, known);

  const keep = async (): Promise<void> => {
    for (const tree of workTrees) await keepWorkTree(owner, tree, 'start');
  };
  const kept = keep().catch((error: unknown) => {
    if (!(error instanceof NoGitError)) refuse(error);
    workTrees = [];
    owner.record({
      type: 'notice',
      text: 'This machine has no git, so --code gets no restore point or list of changes.',
    });
  });
  const isKept = kept.then(
    () => true,
    () => false,
  );
  return {
    ...showGits(agentGits, [...gitPaths, ...trusted]),
    kept,
    async close(sandboxParts) {
      const problems = await endWatch();
      if (!(await isKept)) return problems;
      return [...problems, ...(await closeCode(owner, sandboxParts, workTrees, repositories))];
    },
    async abandon() {
      await isKept;
      await endWatch();
      if (isNew) await Promise.allSettled(workTrees.map(({ point }) => forget(point)));
    },
  };
}

function refuse(error: unknown): never {
  if (error instanceof UserError && !(error instanceof NoGitError)) throw error;
  const cure = 'It needs git 2.18 or later, and a repository in which `git status` works and that you may write.';
  throw new UserError(`--code cannot be made safe: ${messageOf(error)}\n${cure}`);
}

interface Survey {
  /** Every repository that has files in a --code folder. */
  repositories: ListedRepository[];
  workTrees: Found[];
  /** Each `.git`, and each bare repository. */
  gitPaths: string[];
}

/** Each takes several mounts, and an engine's command line is finite. */
const repositoryLimit = 200;

/** Opens the repositories that `marks` point out, and those that the --code folders are parts of. */
async function survey(codeFolders: string[], marks: RawPath[]): Promise<Survey> {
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

/** What the user would not expect of a repository in the sandbox. */
function noteRepository({ record }: CodeTask, repository: Repository, trusted: string[]): void {
  const { workTree, commonDirectory, isConfirmed, objectDirectories } = repository;
  const readOnly = trusted.filter((path) => isInside(path, workTree) && !isInside(path, commonDirectory));
  const borrowed = objectDirectories.filter((path) => !isInside(path, commonDirectory));
  const texts = [
    readOnly.length > 0 && `Read-only, as your git trusts them: ${nameSome(readOnly)}`,
    isConfirmed &&
      borrowed.length > 0 &&
      `${workTree} borrows history, which the agent can read, from ${nameSome(borrowed)}`,
    !isConfirmed &&
      `The agent cannot use git in ${workTree}, as the repository that its .git names does not name it back. ` +
        'Run "git worktree repair" there, or set core.worktree.',
  ];
  for (const text of texts) if (text) record({ type: 'notice', text });
}
