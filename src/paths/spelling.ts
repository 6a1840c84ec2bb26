import { lstatSync, readdirSync, type Stats, statfsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** What statfs calls FUSE, FAT, exFAT and the two kinds of SMB. */
const caselessTypes = [0x65735546, 0x4d44, 0x2011bab0, 0xff534d42, 0xfe534d42];
const automounterType = 0x187;

/**
 * `path` with each name that exists spelled as its folder lists it. No link is followed.
 * On Linux realpath keeps the spelling that it was given, and through FUSE each spelling has an inode of its own.
 */
export const storedSpelling = brieflyRemembered((path): string => {
  if (path === '/') return path;
  const [folder, name] = [storedSpelling(dirname(path)), basename(path)];
  return join(folder, storedName(folder, name));
});

/** The other names by which `folder` finds its entry `name`. Most disks have none. */
export function otherNamesOf(folder: string, name: string): string[] {
  const found = foundVariants(folder, name);
  if (found.length === 0) return found;
  const listed = namesIn(folder);
  return found.filter((variant) => !listed.includes(variant));
}

/** `path`, or if it does not exist yet, one spelling for all that would make the same folder. */
export function foldMissingNames(path: string): string {
  let existing = path;
  while (!look(existing) && existing !== '/') existing = dirname(existing);
  if (existing === path) return path;
  const missing = path.slice(existing.length);
  return fold(missing) !== missing && ignoresCase(existing) ? existing + fold(missing) : path;
}

function storedName(folder: string, name: string): string {
  if (foundVariants(folder, name).length === 0) return name;
  const [listed, stats] = [namesIn(folder), look(join(folder, name))];
  if (!stats || listed.includes(name)) return name;
  // The inode tells a name that is not alike, such as FAT's PROGRA~1.
  const isSame = (other: string): boolean => look(join(folder, other))?.ino === stats.ino;
  return listed.find((other) => fold(other) === fold(name)) ?? listed.find(isSame) ?? name;
}

/** Asking for a name or two spares the listing of a folder, which may be huge. */
function foundVariants(folder: string, name: string): string[] {
  // An automounter would ask a server about each name.
  if (typeOf(folder) === automounterType) return [];
  const otherCase = name === name.toUpperCase() ? name.toLowerCase() : name.replace(/[^ß]/gu, (x) => x.toUpperCase());
  const variants = new Set([otherCase, name.normalize('NFC'), name.normalize('NFD')]);
  return [...variants].filter((variant) => variant !== name && look(join(folder, variant)));
}

/** Nothing may be written to find out. So it goes by the folder's own name, or at the top of a disk by the disk's type. */
const ignoresCase = brieflyRemembered((folder): boolean => {
  const [parent, name] = [dirname(folder), basename(folder)];
  if (parent !== folder && look(parent)?.dev === look(folder)?.dev)
    return /[a-z]/i.test(name) ? otherNamesOf(parent, name).length > 0 : ignoresCase(parent);
  const sample = namesIn(folder).find((entry) => /[a-z]/i.test(entry));
  if (sample) return otherNamesOf(folder, sample).length > 0;
  return process.platform === 'darwin' || caselessTypes.includes(typeOf(folder));
});

function fold(name: string): string {
  return name.normalize('NFD').toUpperCase().toLowerCase().normalize('NFC');
}

/** Undefined also for what we may not open. */
export function look(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** None for a folder that we may not list. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

const typeOf = brieflyRemembered((folder) => {
  try {
    return look(folder) ? statfsSync(folder).type : 0;
  } catch {
    return 0;
  }
});

/**
 * `ask`, with its answers kept until the running synchronous code ends. A batch asks the same of the disk for thousands
 * of rows, and a server must still see what has changed since its last request.
 */
export function brieflyRemembered<Answer>(ask: (path: string) => Answer): (path: string) => Answer {
  const answers = new Map<string, Answer>();
  return (path) => {
    if (!answers.has(path)) {
      if (answers.size === 0) queueMicrotask(() => answers.clear());
      answers.set(path, ask(path));
    }
    return answers.get(path) as Answer;
  };
}
