import { join } from 'node:path';
import * as z from 'zod/mini';
import { withTemporaryFolder } from '../../../store/temporary-folder.ts';
import { UserError } from '../../../text/user-error.ts';
import type { Image, PrepareContext } from '../../engine.ts';
import { askProgram } from '../ask-program.ts';
import { mountOption } from '../mount-option.ts';
import { containedExec, launcherEnvironment } from './containment.ts';
import { deviceProblem, findFuseProblem } from './fuse.ts';
import { recall, remember, setupKey } from './trial-records.ts';

const choiceSchema = z.object({ flags: z.array(z.literal('--underlay')) });
const printRootType = 'while read -r _ point type _; do [ "$point" != / ] || echo "$type"; done </proc/mounts';

/**
 * The flags that keep a folder image off FUSE. Apptainer adds mount points with an overlay, and turns to fuse-overlayfs
 * where the kernel will not lay one over the folder. That hangs as squashfuse does. Its "underlay" needs neither.
 */
export async function overlayFlags(
  program: string,
  image: Pick<Image, 'name' | 'reference' | 'id'>,
  context: PrepareContext,
): Promise<string[]> {
  if (deviceProblem()) return [];
  const file = join(context.cacheDirectory, 'images', `overlay-${image.id}-${setupKey(program)}.json`);
  const known = recall(file, choiceSchema);
  if (known) return known.flags;

  const usual = await rootType(program, image.reference, [], context.signal);
  // The inspection that follows says why an image does not start.
  if (usual === undefined) return [];
  const flags = usual.includes('fuse-overlayfs') ? ['--underlay'] : [];
  if (flags.length === 0 || (await rootType(program, image.reference, flags, context.signal)) !== undefined) {
    remember(file, { flags });
    return flags;
  }
  const problem = await findFuseProblem(program, context);
  if (!problem) return [];
  throw new UserError(
    `Apptainer needs FUSE to start ${image.name} from ${image.reference}, but ${problem}. Put the image, or ` +
      '$CODEFLOWER_CACHE, on a local disk, or have "enable underlay = yes" set in apptainer.conf.',
  );
}

/** The file system of a sandbox's `/`, or undefined if none starts. The shell calls no statx for this. */
function rootType(program: string, image: string, flags: string[], signal: AbortSignal): Promise<string | undefined> {
  return withTemporaryFolder(async (folder) => {
    const newPoint = mountOption({ source: folder, target: '/kit/trial', writable: false });
    const words = [...containedExec(), ...flags, newPoint, image, '/bin/sh', '-c', printRootType];
    const options = { signal, env: launcherEnvironment(folder), timeout: 30_000 };
    const type = await askProgram(program, words, options).catch(() => undefined);
    signal.throwIfAborted();
    return type;
  });
}
