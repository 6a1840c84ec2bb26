import { chmodSync, existsSync, mkdirSync, readFileSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { realLocation } from '../paths/real-location.ts';
import { replaceFile } from '../store/atomic-file.ts';
import { codeOf, messageOf, UserError } from '../text/user-error.ts';

/** Changes to the files below one folder, kept in memory until all of them are known to be possible. */
export class Draft {
  readonly root: string;
  private readonly pending = new Map<string, string | undefined>();

  constructor(root: string) {
    this.root = realLocation(resolve(root));
  }

  read(path: string): string | undefined {
    if (this.pending.has(path)) return this.pending.get(path);
    const file = this.locate(path);
    try {
      if (!statSync(file).isFile()) throw new Error('it is not a plain file');
      return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw new UserError(`${file} cannot be read as text (${messageOf(error)}). Mend it, or move it away.`);
    }
  }

  /** Undefined removes the file. */
  write(path: string, text: string | undefined): void {
    if (text !== this.read(path)) this.pending.set(path, text);
  }

  changedPaths(): string[] {
    return [...this.pending.keys()];
  }

  /** What writing `path` would make: itself, and the folders on the way. */
  missingOnTheWay(path: string): string[] {
    if (existsSync(this.locate(path))) return [];
    return path === '.' ? [path] : [path, ...this.missingOnTheWay(dirname(path))];
  }

  save(path: string, modeIfNew?: number): void {
    if (!this.pending.has(path)) return;
    const [file, text] = [this.locate(path), this.pending.get(path)];
    this.pending.delete(path);
    try {
      if (text === undefined) rmSync(file, { force: true });
      else writeKeepingMode(file, text, modeIfNew);
    } catch (error) {
      throw new UserError(`${file} cannot be written (${messageOf(error)}). Mend that, and try again.`);
    }
  }

  removeIfEmptyFolder(path: string): void {
    const folder = this.locate(path);
    try {
      rmdirSync(folder);
    } catch {
      // It is in use, or is a file.
    }
  }

  /** A manifest or a link may have come with a cloned repository. In .git a file would be a way to run code. */
  private locate(path: string): string {
    const real = realLocation(join(this.root, path));
    const parts = relative(this.root, real).toLowerCase().split('/');
    if (!parts.includes('..') && !parts.includes('.git')) return real;
    throw new UserError(
      `${path} leads to ${real}, which is not among the files of ${this.root}. Remove the link or the manifest that points there.`,
    );
  }
}

function writeKeepingMode(file: string, text: string, modeIfNew: number | undefined): void {
  const oldMode = statSync(file, { throwIfNoEntry: false })?.mode;
  mkdirSync(dirname(file), { recursive: true });
  replaceFile(file, text, { durable: true, mode: oldMode ?? modeIfNew });
  if (oldMode !== undefined) chmodSync(file, oldMode);
}
