import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Clone } from '../../schema/spec.ts';
import { formatCount, nameSome, shellWord } from '../../text/wording.ts';
import { gitSandbox } from '../agent-git.ts';
import { changedFilesOf, changesOf, modes } from '../changes.ts';
import { type CodeTask, listedFiles, noteBranch, noteHooks, type SandboxParts } from '../code-task.ts';
import { disarm } from '../disarm.ts';
import { mayHaveCommits, type PrivateGit } from '../in-place/work-trees.ts';
import { bytesOf, type RawPath, rawPath, splitList, textOf } from '../raw-path.ts';
import { type Repository, readIndex } from '../repository.ts';
import { commitTree, git, gitBytes, git as runGit } from '../run-git.ts';
import { type Camera, takeSnapshot, updateIndex } from '../snapshot.ts';
import { keepCommit } from '../source.ts';
import { type Branch, placeBranches, receiveCommits, type Tip } from '../take-commits.ts';
import { cameraOf, folderOf, writePosition } from './clone-folder.ts';

interface Loan {
  clone: Clone;
  repository: Repository;
  git: PrivateGit;
  /** Where the clone stood when it was lent. */
  commit: string;
}

/** Makes one commit of all the work, and puts it on the branch. Returns what keeps the task from being done. */
export async function closeClone(
  owner: CodeTask,
  sandboxParts: SandboxParts | undefined,
  loan: Loan,
): Promise<string[]> {
  const { clone, repository, git } = loan;
  const folder = folderOf(clone);
  const camera = cameraOf(folder, repository);
  const [receiving, storing] = [receive(owner, sandboxParts, loan), storeFiles(camera)];
  await Promise.allSettled([receiving, storing]);
  const { tip, tipTree, others } = await receiving;
  let stored = await storing;
  if (tip !== loan.commit && stored.tree !== tipTree) {
    await followCommit(camera, loan.commit, tip);
    stored = await storeFiles(camera);
  }
  const message = automaticSubject(owner.task.id);
  const commit = stored.tree === tipTree ? tip : await commitTree(camera, stored.tree, tip, message);

  await keepCommit(clone, `${folder.ownerId}/latest`, commit);
  const place = (tips: Tip[]): Promise<Branch[]> =>
    placeBranches({ ...git, base: clone.start }, [{ object: commit, label: '' }, ...tips]);
  // Only the agent's git directory knows of these, so they are placed before it is given up.
  const [, ...sideBranches] = others.length > 0 ? await place(others) : [];
  writePosition(folder, { commit });
  const [[branch], files, lost, automatic] = await Promise.all([
    commit === clone.start ? [] : place([]),
    changedFilesOf(clone.repository, clone.start, commit),
    lostInSubmodules(owner, camera),
    commit === clone.start ? [] : committedAutomatically(repository, clone.start, commit),
  ]);
  // A later step may have removed one again.
  const changed = new Set(files.flatMap(({ path, oldPath }) => [path, oldPath]));
  const taken = automatic.filter((path) => changed.has(path));
  const remark =
    taken.length > 0
      ? `An automatic commit took ${formatCount(taken.length, 'file')} that the agent left uncommitted: ${nameSome(taken, 20)}`
      : undefined;
  owner.record({ type: 'commit', commit, branch: branch?.name, remark });
  owner.record({
    type: 'code_result',
    folder: clone.repository,
    branch: branch?.name,
    commits: branch?.commits ?? 0,
    checkoutCommand: branch && checkoutCommand(clone, branch.name),
    ...listedFiles(files),
  });
  for (const side of sideBranches) noteBranch(owner, clone.repository, side);
  if (branch) noteHooks(owner, repository);
  return [...stored.problems, ...lost];
}

function automaticSubject(taskId: string): string {
  return `Work that task ${taskId} left uncommitted`;
}

/** The history is asked, so that earlier attempts and steps count too. */
async function committedAutomatically(repository: Repository, start: string, commit: string): Promise<string[]> {
  const ours = ['--basic-regexp', `--grep=^${automaticSubject('.*')}$`];
  const commits = await gitBytes(repository, ['rev-list', ...ours, `${start}..${commit}`]);
  if (commits.length === 0) return [];
  const names = await gitBytes(
    repository,
    ['diff-tree', '--stdin', '--no-commit-id', '-r', '-z', '--name-only'],
    commits,
  );
  return [...new Set(splitList(names).map(textOf))].sort();
}

export function checkoutCommand({ repository }: Pick<Clone, 'repository'>, branch: string): string {
  return `git -C ${shellWord(repository)} checkout ${shellWord(branch)}`;
}

/** The commit that the agent ended at, and those that it has beside it. */
async function receive(
  owner: CodeTask,
  sandboxParts: SandboxParts | undefined,
  { git, commit }: Loan,
): Promise<{ tip: string; tipTree: string; others: Tip[] }> {
  const sandbox = gitSandbox(owner, sandboxParts, [git]);
  try {
    const tips = mayHaveCommits(git) ? await receiveCommits(git, await sandbox.runnerFor(git)) : [];
    const tip = tips[0]?.object ?? commit;
    const tipTree = await runGit(git.repository, ['rev-parse', `${tip}^{tree}`]);
    return { tip, tipTree, others: tips.filter(({ object }) => object !== tip) };
  } finally {
    await sandbox.stop();
  }
}

/** Stores the clone's files as they are now. A repository that the agent made inside becomes plain files. */
export async function storeFiles(camera: Camera): Promise<{ tree: string; problems: string[] }> {
  let snapshot = await takeSnapshot(camera, false);
  if (snapshot.nested.length > 0) {
    const roots = snapshot.nested.map((path) => wholePath(camera, path));
    await disarm({ roots, skipped: [] }, { marks: [], unsearched: [] });
    snapshot = await takeSnapshot(camera, false);
  }
  const lost = [...snapshot.omitted, ...snapshot.nested];
  return { tree: snapshot.tree, problems: notKept(camera, lost, 'they are too large, too many or unreadable') };
}

/** Tracks what the agent's commit tracks, ignored files too. */
export async function followCommit(camera: Camera, base: string, tip: string): Promise<void> {
  const [changes] = await Promise.all([changesOf(camera, base, tip), git(camera, ['read-tree', '--reset', tip])]);
  if (changes.some(({ path }) => path === '.gitmodules')) return;
  // `git add` takes a repository for a submodule, which would bring back none of its files.
  const links = changes.filter(({ mode, oldMode }) => mode === modes.submodule && oldMode !== mode);
  await updateIndex(
    camera,
    ['--force-remove'],
    links.map(({ path }) => path),
  );
}

/** A commit holds nothing of what is in a submodule's folder. */
export async function lostInSubmodules({ record }: CodeTask, camera: Camera): Promise<string[]> {
  if (!existsSync(join(camera.workTree, '.gitmodules'))) return [];
  const written: RawPath[] = [];
  for (const path of (await readIndex(camera)).submodules) {
    const names = namesIn(wholePath(camera, path));
    if (names.some((name) => /^\.git(\.disarmed.*)?$/.test(name)))
      record({ type: 'notice', text: `The submodule ${textOf(path)} was checked out. No change in it comes back.` });
    else if (names.length > 0) written.push(path);
  }
  return notKept(camera, written, 'they are submodules');
}

function notKept({ workTree }: Camera, paths: RawPath[], reason: string): string[] {
  if (paths.length === 0) return [];
  const cure = `They stay in ${workTree}. Continue, and have the agent commit, ignore or remove what it wrote there.`;
  return [`The commit lacks these, as ${reason}: ${nameSome(paths.map(textOf))}\n${cure}`];
}

function wholePath({ workTree }: Camera, path: RawPath): RawPath {
  return join(rawPath(workTree), path);
}

function namesIn(folder: RawPath): string[] {
  try {
    return realpathSync.native(bytesOf(folder), 'latin1') === folder ? readdirSync(bytesOf(folder)) : [];
  } catch {
    return [];
  }
}
