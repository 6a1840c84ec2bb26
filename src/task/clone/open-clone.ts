import { join } from 'node:path';
import { asCopied, createPrivateDirectory } from '../../git/private-directory.ts';
import { repositoryAround } from '../../git/source.ts';
import { removeScratch } from '../../sandbox/scratch.ts';
import { sandboxPaths } from '../../schema/sandbox-paths.ts';
import type { Clone } from '../../schema/spec.ts';
import type { Attempt } from '../attempt.ts';
import { notBroughtBack } from '../code/notices.ts';
import type { OpenCode } from '../code/open-code.ts';
import { alternatesFilesOf, objectMountsOf, type PrivateGit } from '../code/work-trees.ts';
import { folderOf, readPosition, writePosition } from './clone-folder.ts';
import { closeClone } from './close-clone.ts';

/** Lends the clone to an attempt's sandboxes, with a new git directory unless the last one's work has yet to come back. */
export async function openClone(attempt: Attempt, clone: Clone): Promise<OpenCode> {
  const repository = await repositoryAround(clone.repository);
  const folder = folderOf(clone);
  const objectMounts = objectMountsOf(repository, 'clone');
  const { commit, lentAt } = readPosition(folder);
  const startTips = lentAt ?? [...repository.references.values()];
  if (!lentAt) {
    await removeScratch(folder.agentGit);
    const targets = objectMounts.map(({ target }) => target);
    createPrivateDirectory(folder.agentGit, asCopied(repository, folder.hostGit, commit), clone.branch, targets);
    writePosition(folder, { commit, lentAt: startTips });
  }
  const [directory, target] = [folder.agentGit, `${sandboxPaths.git}/clone/git`];
  const git: PrivateGit = {
    repository: { gitDirectory: repository.gitDirectory },
    ...{ branch: clone.branch, base: commit, startTips, directory, target },
    mounts: [...objectMounts, { source: directory, target, writable: true }],
    standIn: { path: join(folder.files, '.git'), source: directory, writable: true },
    alternatesFiles: alternatesFilesOf(repository),
  };
  return {
    mounts: git.mounts,
    covers: { hidden: git.alternatesFiles, readOnly: [], standIns: [git.standIn] },
    kept: Promise.resolve(),
    close: (workplace) =>
      closeClone(attempt, workplace, { clone, repository, git, commit }).catch((error: unknown) => [
        notBroughtBack('changes in the clone', clone.directory, error),
      ]),
    abandon: async () => undefined,
  };
}
