import { closeSync, mkdirSync, openSync, rmSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { findProgram } from '../../../paths/find-program.ts';
import { readRecordIfWhole, writeRecord } from '../../../store/record.ts';
import { withTemporaryFolder } from '../../../store/temporary-folder.ts';
import { codeOf, UserError } from '../../../text/user-error.ts';
import type { EngineNote, Image, PrepareContext } from '../../engine.ts';
import { digest } from '../../images/recipe.ts';
import { askProgram } from '../ask-program.ts';
import { mountOption } from '../mounts.ts';
import { containedExec, isRoot, launcherEnvironment } from './containment.ts';

/** A trial that passed. It holds until one of the files that took part in it changes, as in an upgrade of libfuse. */
const passSchema = z.object({ files: z.array(z.string()), stamp: z.string() });

/** Why a .sif cannot be mounted here, or undefined if it can. */
export async function findFuseProblem(program: string, context: PrepareContext): Promise<string | undefined> {
  return deviceProblem() ?? (hasPassed(program, context) ? undefined : tryAndRecord(program, context));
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
export function deviceProblem(): string | undefined {
  try {
    closeSync(openSync('/dev/fuse', 'r+'));
    return undefined;
  } catch (error) {
    return `/dev/fuse cannot be opened (${codeOf(error)})`;
  }
}

function hasPassed(program: string, context: PrepareContext): boolean {
  const pass = recall(passFile(program, context), passSchema);
  return pass !== undefined && pass.stamp === stampOf(pass.files);
}

/** A failure is not recorded: the unpacked image that it leads to needs no trial. */
async function tryAndRecord(program: string, context: PrepareContext): Promise<string | undefined> {
  const { tryMountingSif } = await import('./fuse-trial.ts');
  const trial = await tryMountingSif(program, context.signal);
  remember(passFile(program, context), trial.works ? { files: trial.files, stamp: stampOf(trial.files) } : undefined);
  return trial.works ? undefined : trial.reason;
}

function passFile(program: string, { cacheDirectory }: PrepareContext): string {
  return join(cacheDirectory, 'images', `fuse-${setupKey(program)}.json`);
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

/** Nodes and users that share a cache share a trial's result only if they have the same kernel and programs. Root mounts without FUSE. */
export function setupKey(program: string): string {
  const programs = [program, 'squashfuse_ll', 'squashfuse', 'fuse-overlayfs'].flatMap(
    (name) => findProgram(name) ?? [],
  );
  return digest([release(), String(isRoot()), process.env.LD_LIBRARY_PATH ?? '', stampOf(programs)]);
}

export function recall<Value>(file: string, schema: z.ZodMiniType<Value>): Value | undefined {
  try {
    return readRecordIfWhole(file, schema);
  } catch {
    // In a shared cache, another user's record may be closed to us.
    return undefined;
  }
}

/** With no value, it forgets. */
export function remember(file: string, value: object | undefined): void {
  try {
    // writeRecord would make the folder private, and a cache may be a whole group's.
    mkdirSync(dirname(file), { recursive: true });
    if (value) writeRecord(file, value);
    else rmSync(file, { force: true });
  } catch {
    // In a cache that is full or read-only, the trial is only made again.
  }
}

/** Changes when one of the files does. */
export function stampOf(files: string[]): string {
  const stamp = (file: string): string => {
    try {
      const { size, mtimeMs } = statSync(file);
      return `${file} ${size} ${mtimeMs}`;
    } catch {
      return `${file} is gone`;
    }
  };
  return digest(files.map(stamp));
}
