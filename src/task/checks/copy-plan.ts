import type { Stats } from 'node:fs';
import { type RawPath, rawPath, textOf } from '../../git/raw-path.ts';
import { isInside } from '../../paths/is-inside.ts';
import { entriesOf, type IgnoreRules, isIgnored, pace, rulesIn, statsOf } from './sandbox-files.ts';

/** A check must leave a `result` as it is. It may change its copy of `scratch`, and of what git has `ignored`. */
export type Worth = 'result' | 'scratch' | 'ignored';

export interface Item {
  path: RawPath;
  stats: Stats;
  worth: Worth;
  /** What copying it costs, in bytes. Infinite for what is never copied. */
  weight: number;
  children: Item[];
  /** Set when it is not copied: another mount covers it, or the original is mounted in its place. */
  mount?: 'covered' | 'read-only' | 'writable';
}

export interface CopyRequest {
  folder: RawPath;
  worth: Worth;
  readsGitignore: boolean;
  /** Paths that have mounts of their own. */
  covered: ReadonlySet<RawPath>;
  /** Results wherever they lie. */
  named: ReadonlySet<RawPath>;
  /** Free bytes where the copy goes. */
  room: number;
  signal: AbortSignal;
}

const limits = { folder: 1 << 30, file: 256 << 20, ignored: 64 << 20, entries: 300_000, mounts: 100 };
/** Making a file takes about as long as copying this much. */
const entryWeight = 8 << 10;

/** Decides what of a folder is copied for the checks: the smallest parts first, as far as the limits allow. */
export async function planCopy(request: CopyRequest): Promise<Item | undefined> {
  const { folder, covered, named, signal } = request;
  let entriesLeft = limits.entries;
  let mountsLeft = limits.mounts;

  /** It looks no further once the weight is past `cap`. */
  async function scan(path: RawPath, worth: Worth, above: IgnoreRules, cap: number): Promise<Item | undefined> {
    const stats = statsOf(path);
    if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return undefined;
    const item: Item = { path, stats, worth: named.has(path) ? 'result' : worth, weight: entryWeight, children: [] };
    if (path !== folder && covered.has(path)) return { ...item, mount: 'covered' };
    if (!stats.isDirectory())
      return { ...item, weight: stats.size > limits.file ? Infinity : entryWeight + stats.size };
    await pace();
    signal.throwIfAborted();
    const entries = entriesLeft > 0 ? entriesOf(path) : undefined;
    if (!entries || (worth !== 'ignored' && entries.length > entriesLeft)) return { ...item, weight: Infinity };
    if (worth !== 'ignored') entriesLeft -= entries.length;
    const readsRules = request.readsGitignore && worth === 'result';
    const rules = readsRules ? await rulesIn(path, entries, above) : [];
    for (const entry of entries) {
      const isBuilt = readsRules && entry.name !== '.git' && isIgnored(entry, rules);
      const child = isBuilt
        ? await scanIgnored(entry.path)
        : await scan(
            entry.path,
            entry.name === '.git' && worth === 'result' ? 'scratch' : worth,
            rules,
            cap - item.weight,
          );
      if (child) item.children.push(child);
      item.weight += child?.weight ?? 0;
      if (item.weight > cap) break;
    }
    return item;
  }

  /** A large one, such as node_modules, is no result, and a build must be able to write it. */
  async function scanIgnored(path: RawPath): Promise<Item | undefined> {
    const item = await scan(path, 'ignored', [], limits.ignored);
    if (!item || item.weight <= limits.ignored) return item;
    if (!isMountable(item) || mountsLeft-- <= 0) return { ...item, children: [], weight: Infinity };
    const hasResults = [...named].some((file) => isInside(file, path));
    return { ...item, children: [], weight: entryWeight, mount: hasResults ? 'read-only' : 'writable' };
  }

  /** Returns the room that is left. */
  function trim(item: Item, room: number): number {
    if (item.weight <= room) return room - item.weight;
    let left = room;
    const large = item.children
      .toSorted((a, b) => (a.weight < b.weight ? -1 : 1))
      .filter(({ weight, mount }) => {
        const fits = mount !== undefined || weight <= left;
        if (fits) left -= weight;
        return !fits;
      });
    if (item.children.length === 0 || large.length > mountsLeft || !large.every(isMountable)) {
      Object.assign(item, { mount: 'read-only', children: [] });
      return room;
    }
    mountsLeft -= large.length;
    return large.reduce((rest, child) => trim(child, rest), left);
  }

  const top = await scan(folder, request.worth, [], Infinity);
  if (!top?.stats.isDirectory()) return undefined;
  trim(top, Math.min(limits.folder, request.room));
  return top;
}

/** Some engines cannot be given these characters in a mount. */
function isMountable({ path }: Item): boolean {
  return rawPath(textOf(path)) === path && !/[,:"\n]/.test(path);
}
