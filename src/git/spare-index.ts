import { join } from 'node:path';
import { createScratch, removeScratch } from '../sandbox/scratch.ts';
import { copyIndex } from './private-directory.ts';
import type { Repository } from './repository.ts';

/** Runs the user's git on a copy of their index, so that their own stays as it is. */
export async function withSpareIndex<T>(
  repository: Repository,
  work: (place: Repository & { index: string }) => Promise<T>,
): Promise<T> {
  const { directory } = createScratch(repository.workTree);
  try {
    copyIndex(repository.gitDirectory, directory);
    return await work({ ...repository, index: join(directory, 'index') });
  } finally {
    await removeScratch(directory);
  }
}
