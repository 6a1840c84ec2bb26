import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Config } from '../config/config.ts';
import { folderFlags, type PlannedFolder } from '../config/folders.ts';
import { defaultAllowlist } from '../config/isolation.ts';
import { linksOnTheWay, realLocation } from '../config/real-location.ts';
import { isInside } from '../schema/paths.ts';
import type { Isolation } from '../schema/spec.ts';
import { UserError } from '../schema/user-error.ts';
import { type GuardedPath, guardedPaths, keyFilesOf } from './guarded-paths.ts';

const nameLess = 'Name only the folders that the work needs.';
const readOnly = 'Give it as --input, or work on a copy.';

/** Refuses the folders that would undo the sandbox. Their sources are real paths. */
export function refuseUnsafeFolders(
  folders: PlannedFolder[],
  config: Config,
  project: string,
  isolation: Isolation | undefined,
): void {
  if (folders.length === 0) return;
  const guarded = guardedPaths(config, project, isolation);
  const guards = guarded.flatMap((guard) => {
    if (!guard.refused) return [];
    const real = realLocation(guard.path);
    return { ...guard, real, links: real === guard.path ? [] : linksOnTheWay(guard.path) };
  });
  const projects = realLocation(config.projectsDirectory);
  const isProject = (path: string): boolean =>
    (dirname(path) === projects && ['logins', 'proposals'].some((name) => existsSync(join(path, name)))) ||
    hasTasks(path);
  for (const folder of folders) {
    const problem =
      systemProblem(folder) ??
      guardProblem(folder, guards) ??
      keyFileProblem(folder, keyFilesOf(config), guarded) ??
      projectProblem(folder, isolation !== undefined, isProject);
    if (problem) throw new UserError(`${folderFlags[folder.role]} ${folder.source} ${problem}`);
  }
}

function systemProblem({ source, writable }: PlannedFolder): string | undefined {
  if (source === '/') return exposes('the whole machine');
  if (isInside(source, '/proc')) return exposes("the host's processes");
  if (source === '/dev' || (writable && isInside(source, '/sys'))) return exposes("the host's devices");
  if (writable && source.split('/').includes('.git')) return changes("a repository's own .git, which your git trusts");
  if (writable && source.endsWith(defaultAllowlist(''))) return changes('the allowlist of a project');
  const isEngine = /docker|podman|containerd|crio|buildkit/.test(basename(source));
  const isSocket = isEngine && statSync(source, { throwIfNoEntry: false })?.isSocket();
  return isSocket ? exposes("an engine's socket") : undefined;
}

function guardProblem(
  { source, writable }: PlannedFolder,
  guards: (GuardedPath & { real: string; links: string[] })[],
): string | undefined {
  const isOpen = (link: string): boolean =>
    isInside(link, source) && !guards.some(({ real }) => isInside(real, source) && isInside(link, real));
  for (const { real, links, title, refused, cure } of guards) {
    const isHit = refused?.inside ? isInside(source, real) : source === real;
    if (isHit && refused?.when === 'always') return exposes(title, cure);
    if (isHit && writable) return changes(title);
    const link = writable && links.find(isOpen);
    if (link)
      return `would let the agent redirect the link ${link}, which leads to ${title}. Use ${real} in its place.`;
  }
  return undefined;
}

/** The kernel drops the cover of a file that the host replaces, as a renewal does. That of a folder around it holds. */
function keyFileProblem({ source }: PlannedFolder, keyFiles: string[], guarded: GuardedPath[]): string | undefined {
  const isInHiddenFolder = (file: string): boolean =>
    guarded.some(({ path, shown }) => {
      const real = realLocation(path);
      return shown === 'empty' && real !== file && real !== source && isInside(real, source) && isInside(file, real);
    });
  const file = keyFiles
    .map((path) => realLocation(path))
    .find((real) => isInside(real, source) && !isInHiddenFolder(real));
  return (
    file &&
    exposes(
      `the key in ${file}, once that file is replaced`,
      'Move it into the config folder, or name a folder without it.',
    )
  );
}

/** Of any project, known by its layout. A task's results and report are the user's to pass on. */
function projectProblem(
  { source, writable }: PlannedFolder,
  isIsolated: boolean,
  isProject: (path: string) => boolean,
): string | undefined {
  if (isProject(source)) return exposes('task records');
  for (let path = source; path !== '/'; path = dirname(path)) {
    const name = basename(path);
    if (!/^(tasks|logins|proposals|(workspace|env)(-isolated)?)$/.test(name) || !isProject(dirname(path))) continue;
    if (name === 'logins') return exposes('the stored logins');
    if (name === 'proposals') return exposes('proposals and their approvals');
    if (name.endsWith('-isolated')) {
      if (!isIsolated) return exposes("isolated tasks' work, and an open network", 'Add --isolate-network.');
    } else if (name === 'tasks') {
      const part = source.slice(path.length).split('/')[2];
      if (part !== 'output' && (part !== 'report.html' || writable)) return exposes('task records');
    } else if (isIsolated && writable) return changes('what tasks with an open network can read');
  }
  return undefined;
}

function hasTasks(folder: string): boolean {
  if (!existsSync(join(folder, 'tasks')) || !existsSync(join(folder, 'workspace'))) return false;
  try {
    return readdirSync(join(folder, 'tasks')).some((id) => existsSync(join(folder, 'tasks', id, 'journal')));
  } catch {
    // The sandbox cannot list it either.
    return false;
  }
}

function exposes(what: string, cure = nameLess): string {
  return `would give the agent ${what}. ${cure}`;
}

function changes(what: string): string {
  return `would let the agent change ${what}. ${readOnly}`;
}
