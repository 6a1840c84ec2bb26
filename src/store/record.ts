import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type * as z from 'zod/mini';
import { parseJson } from '../schema/json.ts';
import { storedFormat } from '../schema/spec.ts';
import { UserError } from '../schema/user-error.ts';
import { replaceFile } from './atomic-file.ts';
import { refuseNewerFormat } from './task-folder.ts';

/** A small JSON file with a format number. Undefined if there is none. */
export function readRecord<Value>(file: string, schema: z.ZodMiniType<Value>): Value | undefined {
  if (!existsSync(file)) return undefined;
  const stored = parseJson(readFileSync(file, 'utf8'));
  refuseNewerFormat(stored, file);
  const { data } = schema.safeParse(stored);
  if (data === undefined) throw new UserError(`${file} is damaged. Restore it from a backup, or remove it.`);
  return data;
}

export function writeRecord(file: string, value: object): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  replaceFile(file, `${JSON.stringify({ format: storedFormat, ...value }, null, 2)}\n`, { durable: true });
}
