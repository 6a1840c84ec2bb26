import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { ifReadable, namesIn } from '../../paths/look.ts';
import type { Clone } from '../../schema/spec.ts';
import { formatCount, nameSome, shellWord } from '../../text/wording.ts';
import { type AgentGit, withCommitReader } from '../agent-git.ts';
import { changedFilesOf, changesOf, modes } from '../changes.ts';
import { type CodeTask, listedFiles, noteBranch, noteHooks, type SandboxParts } from '../code-task.ts';
import { disarm } from '../disarm.ts';
import { bytesOf, pathIn, type RawPath, textOf } from '../raw-path.ts';
import { type Repository, readIndex } from '../repository.ts';
import { commitTree, git, gitBytes, gitList, git as runGit, updateIndex } from '../run-git.ts';
import { type HostGit, takeSnapshot } from '../snapshot.ts';
import { keepCommit } from '../source.ts';
import { type Branch, placeBranches, type Tip } from '../take-commits.ts';
import { folderOf, hostGitOf, writePosition } from './clone-folder.ts';

interface Loan {
  clone: Clone;
  git: AgentGit;
  /** Where the clone stood when it was lent. */
  commit: string;
}

/** Makes one commit of all the work, and puts it on the branch. Returns what keeps the task from being done. */
export async function closeClone(
  owner: CodeTask,
  sandboxParts: SandboxParts | undefined,
  loan: Loan,
): Promise<string[]> {
  const { clone, git } = loan;
  const repository = git.original;
  const folder = folderOf(clone);
  const hostGit = hostGitOf(folder, repository);
  const [receiving, storing] = [receive(owner, sandboxParts, loan), storeFiles(hostGit)];
  await Promise.allSettled([receiving, storing]);
  const { tip, tipTree, others } = await receiving;
  let stored = await storing;
  if (tip !== loan.commit && stored.tree !== tipTree) {
    await followCommit(hostGit, loan.commit, tip);
    stored = await storeFiles(hostGit);
  }
  const message = automaticSubject(owner.task.id);
  const commit = stored.tree === tipTree ? tip : await commitTree(hostGit, stored.tree, tip, message);

  await keepCommit(clone, `${folder.ownerId}/latest`, commit);
  const place = (tips: Tip[]): Promise<Branch[]> =>
    placeBranches({ ...git, base: clone.start }, [{ object: commit, label: '' }, ...tips]);
  // Only the agent's git directory knows of these, so they are placed before it is given up.
  const [, ...sideBranches] = others.length > 0 ? await place(others) : [];
  writePosition(folder, { commit });
  const [[branch], files, lost, automatic] = await Promise.all([
    commit === clone.start ? [] : place([]),
    changedFilesOf(clone.repository, clone.start, commit),
    lostInSubmodules(owner, hostGit),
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
    checkoutCommand: branch && `git -C ${shellWord(clone.repository)} checkout ${shellWord(branch.name)}`,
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
  const names = await gitList(
    repository,
    ['diff-tree', '--stdin', '--no-commit-id', '-r', '-z', '--name-only'],
    commits,
  );
  return [...new Set(names.map(textOf))].sort();
}

/** The commit that the agent ended at, and those that it has beside it. */
async function receive(
  owner: CodeTask,
  sandboxParts: SandboxParts | undefined,
  { git, commit }: Loan,
): Promise<{ tip: string; tipTree: string; others: Tip[] }> {
  const tips = await withCommitReader(owner, sandboxParts, [git], (read) => read(git));
  const tip = tips[0]?.object ?? commit;
  const tipTree = await runGit(git.repository, ['rev-parse', `${tip}^{tree}`]);
  return { tip, tipTree, others: tips.filter(({ object }) => object !== tip) };
}

/** Stores the clone's files as they are now. A repository that the agent made inside becomes plain files. */
async function storeFiles(hostGit: HostGit): Promise<{ tree: string; problems: string[] }> {
  let snapshot = await takeSnapshot(hostGit, false);
  if (snapshot.nested.length > 0) {
    const roots = snapshot.nested.map((path) => pathIn(hostGit.workTree, path));
    await disarm({ roots, skipped: [] }, { marks: [], unsearched: [] });
    snapshot = await takeSnapshot(hostGit, false);
  }
  const lost = [...snapshot.omitted, ...snapshot.nested];
  return { tree: snapshot.tree, problems: notKept(hostGit, lost, 'they are too large, too many or unreadable') };
}

/** Tracks what the agent's commit tracks, ignored files too. */
async function followCommit(hostGit: HostGit, base: string, tip: string): Promise<void> {
  const [changes] = await Promise.all([changesOf(hostGit, base, tip), git(hostGit, ['read-tree', '--reset', tip])]);
  if (changes.some(({ path }) => path === '.gitmodules')) return;
  // `git add` takes a repository for a submodule, which would bring back none of its files.
  const links = changes.filter(({ mode, oldMode }) => mode === modes.submodule && oldMode !== mode);
  const paths = links.map(({ path }) => path);
  await updateIndex(hostGit, ['--force-remove'], paths);
}

/** A commit has nothing of what is in a submodule's folder. */
async function lostInSubmodules({ record }: CodeTask, hostGit: HostGit): Promise<string[]> {
  if (!existsSync(join(hostGit.workTree, '.gitmodules'))) return [];
  const written: RawPath[] = [];
  for (const path of (await readIndex(hostGit)).submodules) {
    const names = namesInReal(pathIn(hostGit.workTree, path));
    if (names.some((name) => /^\.git(\.disarmed.*)?$/.test(name)))
      record({ type: 'notice', text: `The submodule ${textOf(path)} was checked out. No change in it comes back.` });
    else if (names.length > 0) written.push(path);
  }
  return notKept(hostGit, written, 'they are submodules');
}

function notKept({ workTree }: HostGit, paths: RawPath[], reason: string): string[] {
  if (paths.length === 0) return [];
  const cure = `They stay in ${workTree}. Continue, and have the agent commit, ignore or remove what it wrote there.`;
  return [`The commit lacks these, as ${reason}: ${nameSome(paths.map(textOf))}\n${cure}`];
}

/** None if a link is on the way, which the agent could have put there. */
function namesInReal(folder: RawPath): string[] {
  return ifReadable(() => realpathSync.native(bytesOf(folder), 'latin1')) === folder ? namesIn(bytesOf(folder)) : [];
}
