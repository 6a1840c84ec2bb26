import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { nameSome } from '../../text/wording.ts';
import { changesOf, modes } from '../changes.ts';
import type { CodeTask } from '../code-task.ts';
import { disarm } from '../disarm.ts';
import { bytesOf, type RawPath, rawPath, textOf } from '../raw-path.ts';
import { readIndex } from '../repository.ts';
import { git } from '../run-git.ts';
import { type Camera, takeSnapshot, updateIndex } from '../snapshot.ts';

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
