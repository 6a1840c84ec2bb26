import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import type { Config } from '../config/config.ts';
import { findSkills } from '../config/skills.ts';
import { isInside } from '../paths/is-inside.ts';
import { isSamePlace, placeOf } from '../paths/place.ts';
import { realLocation } from '../paths/real-location.ts';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import { userPath } from '../paths/user-path.ts';
import type { Folder } from '../schema/spec.ts';
import { UserError } from '../text/user-error.ts';
import type { TaskRequest } from './request.ts';

/** An output folder may not exist yet, so it has no inode. */
export type PlannedFolder = Omit<Folder, 'inode'>;
type Request = Omit<PlannedFolder, 'target'> & { name: string; target?: string | undefined };

export const folderFlags = {
  input: '--input',
  output: '--output',
  code: '--code',
  readOnlyCode: '--code',
  skills: '--skills',
  bind: '--bind',
  conda: '--conda-env',
  checkout: '--code',
  objects: '--code',
} as const;

const parents: Partial<Record<Folder['role'], string>> = { bind: 'input', readOnlyCode: 'code' };
const reservedTargets = ['/kit', '/proc', sandboxPaths.home, sandboxPaths.workspace, sandboxPaths.software];

/** Checks the folder flags and gives each folder its place in the sandbox. Changes nothing on disk. */
export function planFolders(flags: TaskRequest, config?: Config): PlannedFolder[] {
  const requests = [
    ...(['input', 'output', 'code', 'skills'] as const).flatMap((role) =>
      (flags[role] ?? []).map((path) =>
        role === 'code' && flags.team?.isReadOnly
          ? request('readOnlyCode', path, false)
          : request(role, path, role === 'output' || role === 'code'),
      ),
    ),
    ...(flags.bind ?? []).map((text) => bindRequest(text)),
    ...(config?.binds ?? []).map((text) => bindRequest(text, config?.directory)),
    ...(flags.condaEnv === undefined ? [] : [condaRequest(flags.condaEnv)]),
  ];
  const taken = new Set(requests.flatMap(({ target }) => target ?? []));
  const folders: PlannedFolder[] = [];
  for (const { name, target, ...folder } of requests) {
    const isRepeat = (other: PlannedFolder): boolean =>
      other.source === folder.source &&
      other.writable === folder.writable &&
      (target ? other.target === target : other.role === folder.role);
    if (folders.some(isRepeat)) continue;
    const parent = `/data/${parents[folder.role] ?? folder.role}`;
    folders.push({ ...folder, target: target ?? freeName(`${parent}/${safeName(name)}`, taken) });
  }
  for (const folder of folders) checkAgainstOthers(folder, folders);
  return folders;
}

export function safeName(name: string): string {
  const safe = name.normalize('NFC').replace(/[^\p{L}\p{N}._-]+/gu, '_');
  return safe.replace(/^[._-]+|_+$/g, '') || 'folder';
}

/** A second of one name gets -2. The name is added to `taken`. */
export function freeName(name: string, taken: Set<string>): string {
  let free = name;
  for (let count = 2; taken.has(free); count++) free = `${name}-${count}`;
  taken.add(free);
  return free;
}

function request(role: Folder['role'], text: string, writable: boolean, base?: string): Request {
  const flag = folderFlags[role];
  if (text === '') throw new UserError(`${flag} is empty. Give it a folder; is a shell variable unset?`);
  const path = userPath(text, base);
  let existing = path;
  while (role === 'output' && !existsSync(existing)) existing = dirname(existing);
  if (!existsSync(existing))
    throw new UserError(`${flag} ${path} does not exist, or you may not open it. Check the path.`);
  const mayBeFile = role === 'input' || role === 'bind';
  if (!mayBeFile && !statSync(existing).isDirectory())
    throw new UserError(`${flag} ${existing} is a file. Name a folder.`);
  try {
    accessSync(existing, writable ? constants.W_OK : constants.R_OK);
  } catch {
    throw new UserError(`${flag} ${path}: you may not ${writable ? 'write to' : 'read'} ${existing}. Choose another.`);
  }
  if (role === 'skills') findSkills(path, flag);
  return { role, source: join(realLocation(existing), path.slice(existing.length)), writable, name: basename(path) };
}

/** SOURCE[:TARGET[:ro|rw]], read from the right, since the source may contain colons. */
function bindRequest(text: string, base?: string): Request {
  const parts = existsSync(userPath(text, base)) ? undefined : /^(.+?)(?::(\/[^:]*|))?(?::(ro|rw))?$/s.exec(text);
  const [, source = text, target, mode] = parts ?? [];
  if (source.includes(':') && !existsSync(userPath(source, base))) {
    throw new UserError(
      `--bind "${text}" is not SOURCE[:TARGET[:ro|rw]], with a source that exists and an absolute target.`,
    );
  }
  return { ...request('bind', source, mode === 'rw', base), target: target ? posix.resolve(target) : undefined };
}

/** An environment's scripts name its own path, so it is mounted there. */
function condaRequest(text: string): Request {
  const folder = request('conda', text, false);
  if (!existsSync(join(folder.source, 'conda-meta'))) {
    throw new UserError(`--conda-env ${folder.source} is not a conda environment. "conda env list" shows their paths.`);
  }
  return { ...folder, target: userPath(text) };
}

function checkAgainstOthers(folder: PlannedFolder, all: PlannedFolder[]): void {
  const named = ({ role, source }: PlannedFolder): string => `${folderFlags[role]} ${source}`;
  const reserved = reservedTargets.find((path) => isInside(folder.target, path) || isInside(path, folder.target));
  if (reserved) {
    throw new UserError(
      `${named(folder)} cannot be mounted at ${folder.target}: the sandbox needs ${reserved}. Choose another target.`,
    );
  }
  for (const other of all.filter((candidate) => candidate !== folder)) {
    if (other.target === folder.target) {
      throw new UserError(
        `${named(folder)} and ${named(other)} would both be at ${folder.target}. Give one another target.`,
      );
    }
    if (other.writable && !folder.writable && isSamePlace(placeOf(other.source), placeOf(folder.source))) {
      throw new UserError(
        `${named(folder)} must stay read-only, but ${folderFlags[other.role]} makes it writable. ` +
          `Write to a folder inside it, such as ${join(other.source, 'results')}.`,
      );
    }
  }
}
