import { relative } from 'node:path';
import { isInside } from '../../paths/is-inside.ts';
import { verifyFolder } from '../../sandbox/guards/mounts.ts';
import type { NewEvent } from '../../schema/events.ts';
import { messageOf } from '../../text/user-error.ts';
import { withCommitReader } from '../agent-git.ts';
import type { ChangedFile } from '../changes.ts';
import type { CodeTask, SandboxParts } from '../code-task.ts';
import { listedFiles, notBroughtBack, noteBranch, noteHooks } from '../code-task.ts';
import type { Repository } from '../repository.ts';
import { changedFiles, restoreCommand } from '../restore-point.ts';
import { type Branch, placeBranches } from '../take-commits.ts';
import { keepWorkTree, type WorkTree } from './work-trees.ts';

/** Brings the commits back, and records what has changed. Returns what keeps the task from being done. */
export async function closeCode(
  owner: CodeTask,
  sandboxParts: SandboxParts | undefined,
  workTrees: WorkTree[],
  repositories: Repository[],
): Promise<string[]> {
  const branches = new Map<WorkTree, Branch[]>();
  const problems: string[] = [];
  const gits = workTrees.flatMap(({ agentGit }) => agentGit ?? []);
  await withCommitReader(owner, sandboxParts, gits, async (receive) => {
    for (const tree of workTrees) {
      const git = tree.agentGit;
      if (!git) continue;
      try {
        branches.set(tree, await placeBranches(git, await receive(git)));
      } catch (error) {
        problems.push(notBroughtBack(`commits in ${tree.path}`, git.directory, error));
      }
    }
  });
  const folders = owner.spec.folders.filter(({ role }) => role === 'code').map(({ source }) => source);
  const innermostFirst = folders.toSorted((a, b) => b.length - a.length);
  for (const folder of folders) {
    const parts = workTrees.filter(({ path }) => innermostFirst.find((other) => isInside(path, other)) === folder);
    let named: string | undefined;
    try {
      const result = parts.length > 0 ? await resultOf(owner, folder, parts, branches) : undefined;
      if (result) owner.record(result);
      named = result?.branch;
      const touched = repositories.filter(({ workTree }) => isInside(folder, workTree) || isInside(workTree, folder));
      if (result?.filesChanged || named) for (const repository of touched) noteHooks(owner, repository);
    } catch (error) {
      owner.record({ type: 'notice', text: `The changes in ${folder} could not be listed: ${messageOf(error)}` });
    }
    for (const part of parts) {
      for (const [index, branch] of (branches.get(part) ?? []).entries()) {
        if (!(named && part.path === folder && index === 0)) noteBranch(owner, part.path, branch);
      }
    }
  }
  return problems;
}

async function resultOf(
  owner: CodeTask,
  folder: string,
  parts: WorkTree[],
  branches: Map<WorkTree, Branch[]>,
): Promise<NewEvent<'code_result'>> {
  for (const given of owner.spec.folders) if (given.source === folder) verifyFolder(given);
  const files: ChangedFile[] = [];
  const restores: string[] = [];
  for (const part of parts) {
    await keepWorkTree(owner, part, 'end');
    const changed = await changedFiles(part.point);
    if (changed.length > 0) restores.push(await restoreCommand(part.point, changed));
    for (const file of changed) files.push({ ...file, path: relative(folder, file.path) });
  }
  const [main] = parts.filter(({ path }) => path === folder).flatMap((part) => branches.get(part) ?? []);
  return {
    type: 'code_result',
    folder,
    branch: main?.name,
    commits: main?.commits ?? 0,
    restoreCommand: restores.join(' && ') || undefined,
    ...listedFiles(files),
  };
}
