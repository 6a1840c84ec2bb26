import { closeSync, openSync, rmSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { findProgram } from '../../../config/find-program.ts';
import { codeOf } from '../../../schema/user-error.ts';
import { readRecordIfWhole, writeRecord } from '../../../store/record.ts';
import type { EngineNote, PrepareContext } from '../../engine.ts';
import { digest } from '../../images/recipe.ts';
import { isRoot } from './containment.ts';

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

function hasPassed(program: string, context: PrepareContext): boolean {
  try {
    const pass = readRecordIfWhole(passFile(program, context), passSchema);
    return pass !== undefined && pass.stamp === stampOf(pass.files);
  } catch {
    // In a shared cache, another user's record may be closed to us.
    return false;
  }
}

/** A failure is not recorded: the unpacked image that it leads to needs no trial. */
async function tryAndRecord(program: string, context: PrepareContext): Promise<string | undefined> {
  const { tryMountingSif } = await import('./fuse-trial.ts');
  const trial = await tryMountingSif(program, context.signal);
  const file = passFile(program, context);
  try {
    if (!trial.works) rmSync(file, { force: true });
    else writeRecord(file, { files: trial.files, stamp: stampOf(trial.files) });
  } catch {
    // In a cache that is full or read-only, the trial is only made again.
  }
  return trial.works ? undefined : trial.reason;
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

/** Nodes and users that share a cache share a pass only if they have the same kernel and programs. Root mounts without FUSE. */
function passFile(program: string, { cacheDirectory }: PrepareContext): string {
  const programs = [program, 'squashfuse_ll', 'squashfuse'].flatMap((name) => findProgram(name) ?? []);
  const setup = [release(), String(isRoot()), process.env.LD_LIBRARY_PATH ?? '', stampOf(programs)];
  return join(cacheDirectory, 'images', `fuse-${digest(setup)}.json`);
}

function stampOf(files: string[]): string {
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
