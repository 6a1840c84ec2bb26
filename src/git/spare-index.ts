import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { copyIndex } from './private-directory.ts';
import type { Repository } from './repository.ts';

/** Runs the user's git on a copy of their index, so that their own stays as it is. */
export async function withSpareIndex<T>(
  repository: Repository,
  work: (place: Repository & { index: string }) => Promise<T>,
): Promise<T> {
  const directory = mkdtempSync(join(tmpdir(), 'codeflower-index-'));
  try {
    copyIndex(repository.gitDirectory, directory);
    return await work({ ...repository, index: join(directory, 'index') });
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
