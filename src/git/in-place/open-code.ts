import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isInside } from '../../paths/is-inside.ts';
import { liesIn } from '../../paths/place.ts';
import type { Mount } from '../../sandbox/engine.ts';
import type { Covers } from '../../sandbox/guards/mounts.ts';
import type { Workplace } from '../../task/sandbox/workplace.ts';
import type { Attempt } from '../../task/supervisor/attempt.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { findMarks } from '../find-repositories.ts';
import { rawPath } from '../raw-path.ts';
import { forget, keepFiles } from '../restore-point.ts';
import { NoGitError } from '../run-git.ts';
import { closeCode } from './close-code.ts';
import { noteDisarming, noteOmitted, noteRepository } from './notices.ts';
import { protectedPaths } from './protect.ts';
import { survey } from './survey.ts';
import { endLeftWatches, startWatch } from './watch.ts';
import { prepareWorkTree, type WorkTree } from './work-trees.ts';

/** The --code folders of an attempt, made safe for its sandboxes. */
export interface OpenCode {
  mounts: Mount[];
  covers: Covers;
  /** Settles when the restore point is made. The sandbox may start before that, but nothing may run in it. */
  kept: Promise<void>;
  /** For when the sandboxes are gone. Returns what keeps the task from being done. */
  close(workplace: Workplace | undefined): Promise<string[]>;
  /** In place of `close`, for an attempt that was refused. */
  abandon(): Promise<void>;
}

export function openCode(attempt: Attempt, hidden: string[]): Promise<OpenCode> {
  return open(attempt, hidden).catch(refuse);
}

async function open(attempt: Attempt, hidden: string[]): Promise<OpenCode> {
  const { task, spec, isNew } = attempt.plan;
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

  const [problem] = noteDisarming(attempt, await endLeftWatches(task.git));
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
  for (const repository of repositories) noteRepository(attempt, repository, trusted);
  const privateGits = workTrees.flatMap(({ privateGit }) => privateGit ?? []);
  const endWatch = startWatch(task.git, search, known);

  const keep = async (): Promise<void> => {
    for (const { point } of workTrees) noteOmitted(attempt, point, await keepFiles(point, 'start'), 'restore point');
  };
  const kept = keep().catch((error: unknown) => {
    if (!(error instanceof NoGitError)) refuse(error);
    workTrees = [];
    attempt.record({
      type: 'notice',
      text: 'This machine has no git, so --code gets no restore point or list of changes.',
    });
  });
  const isKept = kept.then(
    () => true,
    () => false,
  );
  return {
    mounts: privateGits.flatMap(({ mounts }) => mounts),
    covers: {
      hidden: privateGits.flatMap(({ alternatesFiles }) => alternatesFiles),
      readOnly: [...gitPaths, ...trusted],
      standIns: privateGits.map(({ standIn }) => standIn),
    },
    kept,
    async close(workplace) {
      const problems = noteDisarming(attempt, await endWatch());
      if (!(await isKept)) return problems;
      return [...problems, ...(await closeCode(attempt, workplace, workTrees, repositories))];
    },
    async abandon() {
      await isKept;
      noteDisarming(attempt, await endWatch());
      if (isNew) await Promise.allSettled(workTrees.map(({ point }) => forget(point)));
    },
  };
}

function refuse(error: unknown): never {
  if (error instanceof UserError && !(error instanceof NoGitError)) throw error;
  const cure = 'It needs git 2.18 or later, and a repository in which `git status` works and that you may write.';
  throw new UserError(`--code cannot be made safe: ${messageOf(error)}\n${cure}`);
}
