import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import * as z from 'zod/mini';
import { withTemporaryFile } from './atomic-file.ts';
import { withLease } from './lease.ts';
import { readRecordIfWhole, writeRecord } from './record.ts';

export const tokenSchema = z.string().check(z.regex(/^[!-~]+$/));
const address = z.url({ protocol: /^https?$/ });
const texts = z.record(z.string(), z.string());

/** It names its own services, so that no setting can send its tokens elsewhere. */
const loginSchema = z.object({
  format: z.literal(1),
  accessToken: tokenSchema,
  refreshToken: tokenSchema,
  /** In milliseconds since 1970. */
  obtainedAt: z.number(),
  expiresAt: z.optional(z.number()),
  serviceUrl: address,
  /** For each request to the model's service. */
  headers: texts,
  tokenUrl: address,
  /** For each request to the token service. */
  tokenFields: texts,
});
export type Login = z.infer<typeof loginSchema>;

/** Undefined if the file is gone or damaged. */
export function readLogin(file: string): Login | undefined {
  return readRecordIfWhole(file, loginSchema);
}

export function writeLogin(file: string, login: Login): void {
  writeRecord(file, login, { mode: 0o600 });
}

/** Every change to a login happens in here, so that a refresh cannot undo a sign-in or a sign-out. */
export function withLoginLease<T>(
  file: string,
  work: () => Promise<T>,
  signal = new AbortController().signal,
): Promise<T> {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  return withLease(`${file}.lease`, { signal }, async () => {
    // An NFS client may remember the old file under this name until it changes the folder itself.
    withTemporaryFile(dirname(file), '', {}, () => undefined);
    return work();
  });
}
