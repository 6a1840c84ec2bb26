import { join } from 'node:path';
import { withTemporaryFolder } from '../store/temporary-folder.ts';
import { copyIndex } from './private-directory.ts';
import type { Repository } from './repository.ts';

/** Runs the user's git on a copy of their index, so that their own stays as it is. */
export function withSpareIndex<T>(
  repository: Repository,
  work: (place: Repository & { index: string }) => Promise<T>,
): Promise<T> {
  return withTemporaryFolder((directory) => {
    copyIndex(repository.gitDirectory, directory);
    return work({ ...repository, index: join(directory, 'index') });
  });
}
