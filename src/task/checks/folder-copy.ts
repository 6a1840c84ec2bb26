import { createHash } from 'node:crypto';
import {
  appendFileSync,
  chmodSync,
  constants,
  copyFileSync,
  createReadStream,
  mkdirSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { bytesOf, type RawPath } from '../../git/raw-path.ts';
import { codeOf } from '../../text/user-error.ts';
import type { Item } from './copy-plan.ts';
import { entriesOf, pace, statsOf, targetOf, withPlainFile } from './sandbox-files.ts';

/** A copy has other inodes and change times. Without this, git would take all its files for changed, or read them all. */
const gitSettings = '\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n';
const smallFileBytes = 1 << 20;

/** One folder's copy, which knows how it was made and so what a check has done to it. */
export class FolderCopy {
  readonly top: Item;
  readonly directory: RawPath;
  /** What is not copied. An empty file or folder stands in the copy, for a mount. */
  readonly mounted: Item[] = [];
  readonly #stamps = new Map<Item, string>();

  constructor(top: Item, directory: RawPath) {
    this.top = top;
    this.directory = directory;
  }

  async make(signal: AbortSignal, item = this.top): Promise<void> {
    await pace();
    signal.throwIfAborted();
    const { stats } = item;
    const copy = bytesOf(this.#copyOf(item));
    if (stats.isDirectory()) mkdirSync(copy);
    if (item.mount) {
      if (!stats.isDirectory()) writeFileSync(copy, '');
      return void this.mounted.push(item);
    }
    try {
      if (stats.isSymbolicLink()) return symlinkSync(bytesOf(targetOf(item.path)), copy);
      const copyBytes = stats.size > smallFileBytes ? copyFile : copyFileSync;
      if (stats.isFile()) await withPlainFile(item.path, (file) => copyBytes(file, copy, constants.COPYFILE_FICLONE));
    } catch (error) {
      // A check could not have read it either.
      if (['ENOENT', 'EACCES'].includes(codeOf(error) ?? '')) return;
      throw error;
    }
    for (const child of item.children) await this.make(signal, child);
    if (stats.isDirectory()) chmodSync(copy, stats.mode);
    // A build tool goes by these.
    utimesSync(copy, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    if (stats.isFile() && item.worth === 'result') this.#stamps.set(item, stampOf(this.#copyOf(item)));
  }

  /** `steps` lead from the top to a git directory, if there is one. */
  tellGit(...steps: string[]): void {
    const config = [...steps, 'config'].reduce<Item | undefined>(
      (item, name) => item?.children.find(({ path }) => path === `${item.path}/${name}`),
      this.top,
    );
    if (config?.stats.isFile() && !config.mount) appendFileSync(bytesOf(this.#copyOf(config)), gitSettings);
  }

  /** The results whose copies are no longer as they are. `isInPlace` is false below what has ceased to be a folder. */
  async changed(item = this.top, isInPlace = true): Promise<RawPath[]> {
    await pace();
    const isFolder = item.stats.isDirectory();
    if (!isFolder && !item.mount && item.worth !== 'result') return [];
    const now = isInPlace ? statsOf(this.#copyOf(item)) : undefined;
    const isSameKind = now !== undefined && (now.mode & constants.S_IFMT) === (item.stats.mode & constants.S_IFMT);
    if (item.mount) return isSameKind ? [] : [item.path];
    if (!isFolder) return (await this.#isKept(item, isSameKind)) ? [] : [item.path];
    const found: RawPath[][] = [];
    for (const child of item.children) found.push(await this.changed(child, isSameKind));
    return found.flat();
  }

  /** Removes what a check has added. Returns the paths that those would have among the originals. It throws if one is locked. */
  dropAdditions(item = this.top): RawPath[] {
    if (item.mount || !item.stats.isDirectory() || !statsOf(this.#copyOf(item))?.isDirectory()) return [];
    const known = new Set(item.children.map((child) => this.#copyOf(child)));
    const added = (entriesOf(this.#copyOf(item)) ?? []).filter(({ path }) => !known.has(path));
    for (const { path } of added) rmSync(bytesOf(path), { recursive: true, force: true });
    return [
      ...added.map(({ name }) => `${item.path}/${name}`),
      ...item.children.flatMap((child) => this.dropAdditions(child)),
    ];
  }

  async #isKept(item: Item, isSameKind: boolean): Promise<boolean> {
    const copy = this.#copyOf(item);
    if (item.stats.isSymbolicLink()) return isSameKind && targetOf(copy) === targetOf(item.path);
    const stamp = this.#stamps.get(item);
    if (stamp === undefined || (isSameKind && stamp === stampOf(copy))) return true;
    const now = isSameKind ? statsOf(copy) : undefined;
    if (now?.size !== item.stats.size || (now.mode ^ item.stats.mode) & constants.S_IXUSR) return false;
    const [ours, original] = await Promise.all(
      [copy, item.path].map((path) => withPlainFile(path, digestOf).catch(() => path)),
    );
    return ours === original;
  }

  #copyOf({ path }: Item): RawPath {
    return this.directory + path.slice(this.top.path.length);
  }
}

function stampOf(path: RawPath): string {
  const { ino, size, mtimeMs, ctimeMs } = statsOf(path) ?? {};
  return [ino, size, mtimeMs, ctimeMs].join();
}

async function digestOf(file: Buffer): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest('hex');
}
