import { closeSync, openSync } from 'node:fs';
import { release } from 'node:os';
import * as z from 'zod/mini';
import { findProgram } from '../../../paths/find-program.ts';
import { lookThrough } from '../../../paths/look.ts';
import { withTemporaryFolder } from '../../../store/temporary-folder.ts';
import { codeOf, messageOf, UserError } from '../../../text/user-error.ts';
import type { EngineNote, Image, PrepareContext } from '../../engine.ts';
import { recall, remember } from '../../images/cache.ts';
import { digest } from '../../images/recipe.ts';
import { askProgram } from '../ask-program.ts';
import { mountOption } from '../mounts.ts';
import { containedExec, isRoot, launcherEnvironment } from './containment.ts';

/** A trial that passed. It counts until one of the files that took part in it changes, as in an upgrade of libfuse. */
const passSchema = z.object({ files: z.array(z.string()), stamp: z.string() });

/** Why a .sif cannot be mounted here, or undefined if it can. */
export async function findFuseProblem(program: string, context: PrepareContext): Promise<string | undefined> {
  const pass = recall(context, `fuse-${setupKey(program)}`, passSchema);
  const hasPassed = pass !== undefined && pass.stamp === stampOf(pass.files);
  return deviceProblem() ?? (hasPassed ? undefined : tryAndRecord(program, context));
}

/** For `doctor`, which trusts no earlier trial. Tasks then go by this one. */
export async function examineFuse(program: string, context: PrepareContext): Promise<EngineNote> {
  const problem = deviceProblem() ?? (await tryAndRecord(program, context));
  const consequence = 'Tasks work all the same: each .sif is unpacked once into the cache.';
  return {
    check: 'FUSE',
    level: problem ? 'note' : 'ok',
    text: problem ? `It does not work here: ${problem}.\n${consequence}` : 'a .sif was mounted and read',
  };
}

/** Opening the device also finds a container that shows it and forbids its use. */
function deviceProblem(): string | undefined {
  try {
    closeSync(openSync('/dev/fuse', 'r+'));
    return undefined;
  } catch (error) {
    return `/dev/fuse cannot be opened (${codeOf(error)})`;
  }
}

/** A failure is not recorded: the unpacked image that it leads to needs no trial. */
async function tryAndRecord(program: string, context: PrepareContext): Promise<string | undefined> {
  const { tryMountingSif } = await import('./fuse-trial.ts');
  const name = `fuse-${setupKey(program)}`;
  try {
    const files = await tryMountingSif(program, context.signal);
    remember(context, name, { files, stamp: stampOf(files) });
    return undefined;
  } catch (error) {
    context.signal.throwIfAborted();
    remember(context, name, undefined);
    return messageOf(error);
  }
}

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
  const record = `overlay-${image.id}-${setupKey(program)}`;
  const known = recall(context, record, choiceSchema);
  if (known) return known.flags;

  const usual = await rootType(program, image.reference, [], context.signal);
  // The inspection that follows says why an image does not start.
  if (usual === undefined) return [];
  const flags = usual.includes('fuse-overlayfs') ? ['--underlay'] : [];
  if (flags.length === 0 || (await rootType(program, image.reference, flags, context.signal)) !== undefined) {
    remember(context, record, { flags });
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

/** Nodes and users that share a cache share a trial's result only if they have the same kernel and programs. Root mounts without FUSE. */
function setupKey(program: string): string {
  const programs = [program, 'squashfuse_ll', 'squashfuse', 'fuse-overlayfs'].flatMap(
    (name) => findProgram(name) ?? [],
  );
  return digest([release(), String(isRoot()), process.env.LD_LIBRARY_PATH ?? '', stampOf(programs)]);
}

/** Changes when one of the files does. */
function stampOf(files: string[]): string {
  const stamps = files.map((file) => {
    const stats = lookThrough(file);
    return stats ? `${file} ${stats.size} ${stats.mtimeMs}` : `${file} is gone`;
  });
  return digest(stamps);
}
