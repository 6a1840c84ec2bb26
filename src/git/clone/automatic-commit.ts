import { changesOf, modes } from '../changes.ts';
import { type RawPath, textOf } from '../raw-path.ts';
import { type GitPlace, gitBytes, gitList } from '../run-git.ts';

export function automaticSubject(taskId: string): string {
  return `Work that task ${taskId} left uncommitted`;
}

const ours = ['--basic-regexp', `--grep=^${automaticSubject('.*')}$`];

/** The history is asked, so that earlier attempts and steps count too. */
export async function committedAutomatically(place: GitPlace, start: string, commit: string): Promise<string[]> {
  return [...new Set((await namesIn(place, [...ours, `${start}..${commit}`])).map(textOf))].sort();
}

/** The files that would be untracked but for an automatic commit: nobody else added them, before `start` or since. */
export async function addedAutomatically(place: GitPlace, start: string, commit: string): Promise<RawPath[]> {
  const added = (...filter: string[]): Promise<RawPath[]> =>
    namesIn(place, [...ours, ...filter, `${start}..${commit}`], '--diff-filter=A');
  const automatic = new Set(await added());
  if (automatic.size === 0) return [];
  const [meant, changes] = await Promise.all([added('--invert-grep'), changesOf(place, start, commit)]);
  for (const path of meant) automatic.delete(path);
  return changes.filter(({ path, oldMode }) => oldMode === modes.absent && automatic.has(path)).map(({ path }) => path);
}

async function namesIn(place: GitPlace, selection: string[], ...flags: string[]): Promise<RawPath[]> {
  const commits = await gitBytes(place, ['rev-list', ...selection]);
  if (commits.length === 0) return [];
  return gitList(place, ['diff-tree', '--stdin', '--no-commit-id', '-r', '-z', '--name-only', ...flags], commits);
}
