import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { removeScratch } from '../../sandbox/scratch.ts';
import type { Clone } from '../../schema/spec.ts';
import { type AgentGit, showGits } from '../agent-git.ts';
import type { CodeTask, OpenCode } from '../code-task.ts';
import { notBroughtBack } from '../code-task.ts';
import { asCopied, createAgentDirectory, objectMountsOf, trustIndex } from '../private-directory.ts';
import { repositoryAround } from '../source.ts';
import { type CloneFolder, folderOf, readPosition, writePosition } from './clone-folder.ts';
import { closeClone } from './close-clone.ts';

const key = 'clone';
/** The index of a few thousand files. With fewer, git reads them again faster than the wait would pass. */
const largeIndexBytes = 256 << 10;
/** The kernel stamps files with a clock that lags by up to this. */
const clockTickMs = 12;

/** Lends the clone to an attempt's sandboxes, with a new git directory unless the last one's work has yet to come back. */
export async function openClone(owner: CodeTask, clone: Clone): Promise<OpenCode> {
  const repository = await repositoryAround(clone.repository);
  const folder = folderOf(clone);
  const { commit, isFresh, lentAt } = readPosition(folder);
  const startTips = lentAt ?? [...repository.references.values()];
  if (!lentAt) {
    await removeScratch(folder.agentGit);
    const copy = asCopied(repository, folder.hostGit, commit);
    createAgentDirectory(folder.agentGit, copy, clone.branch, objectMountsOf(repository, key));
    writePosition(folder, { commit, lentAt: startTips });
  }
  const git: AgentGit = {
    original: repository,
    repository: { gitDirectory: repository.gitDirectory },
    directory: folder.agentGit,
    key,
    branch: clone.branch,
    base: commit,
    startTips,
    standIn: { path: join(folder.files, '.git'), source: folder.agentGit, writable: true },
  };
  const kept = isFresh ? outlastCheckout(folder) : Promise.resolve();
  return {
    ...showGits([git]),
    kept,
    close: (sandboxParts) =>
      kept
        .then(() => closeClone(owner, sandboxParts, { clone, git, commit }))
        .catch((error: unknown) => [notBroughtBack('changes in the clone', clone.directory, error)]),
    abandon: () => kept,
  };
}

/** Lets the checkout's last second pass, by the disk's clock, so that any later edit shows in a file's time. */
async function outlastCheckout({ hostGit, agentGit }: CloneFolder): Promise<void> {
  const probe = join(hostGit, 'clock');
  const now = (): number => {
    writeFileSync(probe, '\n');
    return statSync(probe).mtimeMs;
  };
  try {
    const { size, mtimeMs } = statSync(join(hostGit, 'index'));
    if (size < largeIndexBytes) return;
    const next = 1000 * (Math.floor(mtimeMs / 1000) + 1);
    await sleep(Math.min(1000, Math.max(0, next - now())) + clockTickMs);
    if (now() >= next) for (const directory of [hostGit, agentGit]) trustIndex(directory);
  } catch {
    // git is then only slower.
  }
}
