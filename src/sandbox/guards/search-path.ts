import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Config } from '../../config/config.ts';
import { liesIn } from '../../paths/place.ts';
import { linksOnTheWay, realLocation } from '../../paths/real-location.ts';
import type { PlannedFolder } from '../../request/folders.ts';
import { guardedPaths } from './guarded-paths.ts';

/** Takes what the agent can write, such as an active .venv/bin, off our own PATH: we start git and the engine later on. */
export function distrustWritablePath(folders: PlannedFolder[], config: Config, project: string): void {
  const writable = folders.filter((folder) => folder.writable);
  if (writable.length === 0 || process.env.PATH === undefined) return;
  const isWritable = (path: string): boolean =>
    writable.some(({ source }) => liesIn(path, source)) &&
    !guardedPaths(config, project, undefined).some((guard) => guard.path === path && existsSync(path));
  const isSafe = (entry: string): boolean =>
    entry.startsWith('/') && ![realLocation(resolve(entry)), ...linksOnTheWay(resolve(entry))].some(isWritable);
  process.env.PATH = process.env.PATH.split(':').filter(isSafe).join(':') || '/usr/bin:/bin';
}
