import { existsSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { filesNamedBy } from '../config/named-files.ts';
import { realLocation } from '../config/real-location.ts';
import type { Covers } from '../sandbox/mounts.ts';
import { isInside } from '../schema/paths.ts';
import { type GuardedPath, guardedPaths } from './guarded-paths.ts';
import type { Plan } from './plan.ts';

/** What a folder of the task may happen to contain, and must not show or must not let the agent change. */
export function coversOf({ task, config, settings, spec, skills }: Plan): Covers {
  if (skills.mounts.length === 0 && spec.folders.every(({ source }) => source === task.output))
    return { hidden: [], readOnly: [], standIns: [] };
  const guarded = guardedPaths(config, task.project, spec.isolation);
  const writable = spec.folders.filter((folder) => folder.writable);
  for (const { path, madeAs } of guarded) {
    const missing = madeAs && !existsSync(path) && realLocation(path);
    if (missing && writable.some(({ source }) => isInside(missing, source))) occupy(missing, madeAs);
  }
  const shownAs = (shown: GuardedPath['shown']): string[] =>
    guarded.filter((guard) => guard.shown === shown).map(({ path }) => path);
  const scripts = settings.checks.flatMap((check) => ('path' in check ? check.path : []));
  const gitDirectories = writable.filter(({ role }) => role !== 'code').map(({ source }) => join(source, '.git'));
  // The host runs these after the agent has begun.
  const commands = [settings.onFinish, config.agents?.[spec.agent]?.api_key_command].flatMap((text) => text ?? []);
  const programs = commands.flatMap((command) => filesNamedBy(command));
  return {
    hidden: existing([...shownAs('empty'), ...scripts]),
    readOnly: existing([...shownAs('read-only'), ...gitDirectories, ...programs]),
    standIns: [],
  };
}

export function occupy(path: string, kind: GuardedPath['madeAs']): void {
  mkdirSync(dirname(path), { recursive: true });
  if (kind === 'folder') mkdirSync(path, { recursive: true, mode: 0o700 });
  else writeFileSync(path, '', { flag: 'a' });
}

function existing(paths: string[]): string[] {
  return [...new Set(paths.filter(existsSync).map((path) => realpathSync.native(path)))];
}
