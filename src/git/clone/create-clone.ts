import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { PlannedFolder } from '../../request/folders.ts';
import type { Clone, Source } from '../../schema/spec.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { UserError } from '../../text/user-error.ts';
import { asCopied, createGitDirectory } from '../private-directory.ts';
import { git } from '../run-git.ts';
import { keepCommit, repositoryAround } from '../source.ts';
import { possibleBranch } from '../take-commits.ts';
import { cameraOf, cloneFolder, codeTarget, writePosition } from './clone-folder.ts';
import { makeWholeFolder } from './whole-folder.ts';

/** Makes the owner's private clone, checked out at `at`. One that exists is left as it is. */
export async function createClone(
  owner: TaskFolder,
  source: Source,
  branch: string,
  at = source.start,
): Promise<{ clone: Clone; folder: PlannedFolder }> {
  const repository = await repositoryAround(source.repository);
  const isValid = await git(repository, ['check-ref-format', `refs/heads/${branch}`]).then(
    () => !branch.startsWith('-'),
    () => false,
  );
  if (!isValid) throw new UserError(`git cannot have a branch named "${branch}". Use letters, digits and dashes.`);
  await makeWholeFolder(owner.clone, async (draft) => {
    const folder = cloneFolder(draft);
    await Promise.all([
      keepCommit(source, `${owner.id}/before`, source.start),
      keepCommit(source, `${owner.id}/latest`, at),
    ]);
    // The agent's git directory is mounted on it.
    mkdirSync(join(folder.files, '.git'), { recursive: true });
    // By size and second alone, a file that was moved over another would look unchanged.
    createGitDirectory(folder.hostGit, asCopied(repository, folder.hostGit, at), { 'core.checkstat': 'default' });
    await git(cameraOf(folder, repository), ['read-tree', '--reset', '-u', at]);
    writePosition(folder, { commit: at, isFresh: true });
  });
  const directory = cloneFolder(owner.clone).files;
  return {
    clone: { ...source, directory, branch: possibleBranch(branch, repository.references) },
    folder: { role: 'code', source: directory, target: codeTarget(source), writable: true },
  };
}
