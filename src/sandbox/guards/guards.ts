import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Config } from '../../config/config.ts';
import { filesNamedBy } from '../../paths/named-files.ts';
import { appearancesOf, liesIn } from '../../paths/place.ts';
import { realLocation } from '../../paths/real-location.ts';
import type { Folder, Settings, TaskSpec } from '../../schema/spec.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import type { Mount } from '../engine.ts';
import { allowlistsOf, type GuardedPath, guardedPaths } from './guarded-paths.ts';
import type { Guards } from './mounts.ts';
import { refuseWritableHome } from './unsafe-folders.ts';

/** What the guards need to know of a task. */
export interface GuardedTask {
  task: Pick<TaskFolder, 'project' | 'output'>;
  spec: Pick<TaskSpec, 'folders' | 'isolation' | 'team'>;
  settings: Pick<Settings, 'checks' | 'onFinish'>;
  config: Config;
  skills: { mounts: Mount[] };
}

/** What a folder of the task may happen to contain, and must not show or must not let the agent change. */
export function guardsOf({ task, config, settings, spec, skills }: GuardedTask, isDryRun = false): Guards {
  if (skills.mounts.length === 0 && spec.folders.every(({ source }) => source === task.output))
    return { hidden: [], readOnly: [], standIns: [] };
  refuseWritableHome(spec.folders);
  const guarded = guardedPaths(config, task.project, spec.isolation);
  const writable = spec.folders.filter((folder) => folder.writable);
  if (!isDryRun) for (const guard of guarded) makeIfMissing(guard, spec.folders);
  const shownAs = (shown: GuardedPath['shown']): string[] =>
    guarded.filter((guard) => guard.shown === shown).map(({ path }) => path);
  const scripts = settings.checks.flatMap((check) => ('path' in check ? check.path : []));
  const gitDirectories = writable.filter(({ role }) => role !== 'code').map(({ source }) => join(source, '.git'));
  // The host runs these after the agent has begun.
  const keyCommands = Object.values(config.agents ?? {}).flatMap(({ api_key_command }) => api_key_command ?? []);
  const programs = [
    ...filesNamedBy(settings.onFinish ?? ''),
    ...keyCommands.flatMap((command) => filesNamedBy(command, config.directory)),
  ];
  const boards = spec.team ? [join(spec.team.stateDirectory, spec.team.name)] : [];
  // They name paths of the host's, of which git would warn.
  const alternates = spec.folders.flatMap(({ role, source }) =>
    role === 'objects' ? `${source}/info/alternates` : [],
  );
  return {
    hidden: existing([...shownAs('empty'), ...scripts, ...alternates]).flatMap(appearancesOf),
    secrets: shownAs('empty').flatMap((path) => appearancesOf(realLocation(path))),
    readOnly: existing([...shownAs('read-only'), ...gitDirectories, ...programs, ...boards]),
    standIns: [],
  };
}

/** The real paths of the allowlists that only a guard keeps the agent from writing. */
export function guardedAllowlists({ task, config, spec }: GuardedTask): string[] {
  const writable = spec.folders.filter((folder) => folder.writable && folder.source !== task.output);
  if (writable.length === 0) return [];
  const files = existing(allowlistsOf(config, task.project, spec.isolation));
  return files.filter((file) => writable.some(({ source }) => liesIn(file, source)));
}

/** Only what exists can be covered. The agent could make it first, or read it once a first sign-in or task has. */
function makeIfMissing({ path, madeAs, shown }: GuardedPath, folders: Folder[]): void {
  if (!madeAs || existsSync(path)) return;
  const place = realLocation(path);
  const holders = folders.filter(({ source }) => liesIn(place, source));
  const isWritable = holders.some(({ writable }) => writable);
  try {
    if (isWritable || (shown === 'empty' && holders.length > 0)) occupy(place, madeAs);
  } catch (error) {
    // A home that is read-only on this node must still do as an input.
    if (isWritable) throw error;
  }
}

export function occupy(path: string, kind: GuardedPath['madeAs']): void {
  mkdirSync(dirname(path), { recursive: true });
  if (kind === 'folder') mkdirSync(path, { recursive: true, mode: 0o700 });
  else writeFileSync(path, '', { flag: 'a' });
}

function existing(paths: string[]): string[] {
  return [...new Set(paths.filter(existsSync).map((path) => realLocation(path)))];
}
