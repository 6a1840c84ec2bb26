import { accessSync, constants, mkdirSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Whether images can be added to the cache. A site may share one that is read-only. */
export function isWritable(cacheDirectory: string): boolean {
  try {
    mkdirSync(join(cacheDirectory, 'images'), { recursive: true });
    accessSync(join(cacheDirectory, 'images'), constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** An empty private folder for the length of `work`: in the cache, or in the system's if that is read-only. */
export async function withWorkFolder<T>(cacheDirectory: string, work: (folder: string) => Promise<T>): Promise<T> {
  const parent = isWritable(cacheDirectory) ? join(cacheDirectory, 'images') : tmpdir();
  const folder = await mkdtemp(join(parent, 'work-'));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}
