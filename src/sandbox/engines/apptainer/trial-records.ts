import { mkdirSync, rmSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { dirname } from 'node:path';
import type * as z from 'zod/mini';
import { findProgram } from '../../../paths/find-program.ts';
import { readRecordIfWhole, writeRecord } from '../../../store/record.ts';
import { digest } from '../../images/recipe.ts';
import { isRoot } from './containment.ts';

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
