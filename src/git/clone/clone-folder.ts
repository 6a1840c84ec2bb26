import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { safeName } from '../../request/folders.ts';
import { type Clone, type Source, storedFormat } from '../../schema/spec.ts';
import { replaceFile } from '../../store/atomic-file.ts';
import { requireRecord } from '../../store/record.ts';
import type { Repository } from '../repository.ts';
import type { Camera } from '../snapshot.ts';

const positionSchema = z.object({
  format: z.literal(storedFormat),
  /** The last one that came back. */
  commit: z.string(),
  /** Until it is first lent. */
  isFresh: z.optional(z.boolean()),
  /** The user's references when a sandbox was last lent the clone. Absent once all its work has come back. */
  lentAt: z.optional(z.array(z.string())),
});
export type Position = Omit<z.infer<typeof positionSchema>, 'format'>;

export type CloneFolder = ReturnType<typeof cloneFolder>;

/** A sandbox can write `files` and `agentGit`. The host's git runs only in `hostGit`. */
export function cloneFolder(directory: string) {
  return {
    ownerId: basename(dirname(directory)),
    files: join(directory, 'files'),
    agentGit: join(directory, 'agent'),
    hostGit: join(directory, 'host'),
    position: join(directory, 'position.json'),
  };
}

export function folderOf(clone: Clone): CloneFolder {
  return cloneFolder(dirname(clone.directory));
}

/** Its objects go straight into the user's repository. */
export function cameraOf(folder: Pick<CloneFolder, 'files' | 'hostGit'>, { commonDirectory }: Repository): Camera {
  const objects = join(commonDirectory, 'objects');
  return { isOurs: true, gitDirectory: folder.hostGit, workTree: folder.files, objects, scope: '.', skipped: [] };
}

/** Where every copy of the source is in a sandbox. */
export function codeTarget({ repository }: Source): string {
  return `/data/code/${safeName(basename(repository))}`;
}

export function readPosition(folder: CloneFolder): Position {
  return requireRecord(folder.position, positionSchema);
}

export function writePosition(folder: CloneFolder, position: Position): void {
  replaceFile(folder.position, JSON.stringify({ format: storedFormat, ...position }), { durable: true });
}
