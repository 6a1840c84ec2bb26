import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { readRecord, writeRecord } from '../store/record.ts';
import type { TaskFolder } from '../store/task-folder.ts';

const roleSchema = z.object({
  connection: z.string(),
  /** New with each attachment. Claims are made from it, so the older ones are void. */
  term: z.string(),
});

/** Gives the steps of the host conversation to one MCP connection. */
export function attachHost(run: TaskFolder, connection: string): void {
  writeRecord(join(run.directory, 'host.json'), { connection, term: randomBytes(12).toString('hex') });
}

export function attachedHost(run: TaskFolder): z.infer<typeof roleSchema> | undefined {
  return readRecord(join(run.directory, 'host.json'), roleSchema);
}
