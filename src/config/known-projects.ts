import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { realLocation } from '../paths/real-location.ts';
import { parseJson } from '../text/json.ts';
import type { Config } from './config.ts';

const listName = 'state-folders.jsonl';

/** The projects that lie outside projects_dir, so that each task can be kept from all the others' records. */
export function knownProjects(configDirectory: string): string[] {
  const file = join(configDirectory, listName);
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.flatMap((line) => z.string().safeParse(parseJson(line)).data ?? []).filter(existsSync);
}

export function rememberProject({ directory, projectsDirectory }: Config, project: string): void {
  try {
    if (dirname(realLocation(project)) === realLocation(projectsDirectory)) return;
    if (knownProjects(directory).includes(project)) return;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    appendFileSync(join(directory, listName), `${JSON.stringify(project)}\n`);
  } catch {
    // A lab's shared config folder may be read-only. The task's own project is guarded without the list.
  }
}
