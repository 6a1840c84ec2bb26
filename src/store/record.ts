import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type * as z from 'zod/mini';
import { storedFormat } from '../schema/spec.ts';
import { parseStored } from '../text/json.ts';
import { codeOf, UserError } from '../text/user-error.ts';
import { replaceFile, type WriteOptions } from './atomic-file.ts';

/** A small JSON file with a format number. Undefined if there is none. `cure` is for a user with no backup. */
export function readRecord<Value>(file: string, schema: z.ZodMiniType<Value>, cure = 'remove it'): Value | undefined {
  const text = textOf(file);
  if (text === undefined) return undefined;
  const { data } = schema.safeParse(parseStored(text, file, storedFormat));
  if (data === undefined) throw new UserError(`${file} is damaged. Restore it from a backup, or ${cure}.`);
  return data;
}

export function requireRecord<Value>(file: string, schema: z.ZodMiniType<Value>, cure = 'start a new task'): Value {
  const record = readRecord(file, schema, cure);
  if (record === undefined) throw new UserError(`${file} is missing. Restore it from a backup, or ${cure}.`);
  return record;
}

/** For a record that can be made again: a damaged one counts as none. A newer format is still refused. */
export function readRecordIfWhole<Value>(file: string, schema: z.ZodMiniType<Value>): Value | undefined {
  const text = textOf(file);
  return text === undefined ? undefined : schema.safeParse(parseStored(text, file, storedFormat)).data;
}

export function writeRecord(file: string, value: object, options: WriteOptions = {}): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  replaceFile(file, `${JSON.stringify({ format: storedFormat, ...value }, null, 2)}\n`, { durable: true, ...options });
}

function textOf(file: string): string | undefined {
  try {
    // A list asks for thousands that are not there, and an error with its stack is slow.
    return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    // On NFS: another node has just replaced it.
    if (codeOf(error) === 'ESTALE') return textOf(file);
    throw error;
  }
}
