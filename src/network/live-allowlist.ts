import { statSync } from 'node:fs';
import type { Isolation } from '../schema/spec.ts';
import { readTextFile } from '../text/text-file.ts';
import { messageOf } from '../text/user-error.ts';
import { type Entry, parseAllowlist, parseEntry } from './allowlist.ts';

export interface Allowlist {
  /** As the file is now. After a bad edit, as it last was when it made sense. */
  entries(onBadEdit?: (problem: string) => void): Promise<Entry[]>;
}

/**
 * Rejects if the list makes no sense at the start. It looks at the file at each use, which also works over NFS.
 * `vet` throws if what was just read cannot be trusted.
 */
export async function openAllowlist(
  { allowlist: file, allow }: Isolation,
  vet: (file: string) => void,
): Promise<Allowlist> {
  const given = allow.flatMap((text) => parseEntry(text.trim(), '--allow'));
  const read = async (): Promise<Entry[]> => {
    if (!versionOf(file)) return given;
    const text = await readTextFile(file, 'The allowlist');
    vet(file);
    return [...given, ...parseAllowlist(text, file)];
  };
  let version = versionOf(file);
  let current = Promise.resolve(await read());
  return {
    entries(onBadEdit) {
      const now = versionOf(file);
      if (now === version) return current;
      version = now;
      const lastGood = current;
      current = read().catch((error: unknown) => {
        onBadEdit?.(messageOf(error));
        return lastGood;
      });
      return current;
    },
  };
}

function versionOf(file: string): string | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats && [stats.ino, stats.size, stats.ctimeMs].join();
}
