import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { codeOf } from '../../../text/user-error.ts';
import type { EngineNote, PrepareContext } from '../../engine.ts';
import { recall, remember, setupKey, stampOf } from './trial-records.ts';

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
