import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { currentHolder, tryLease } from '../store/lease.ts';
import { readRecord, writeRecord } from '../store/record.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { UserError } from '../text/user-error.ts';

const roleSchema = z.object({
  connection: z.string(),
  /** New with each attachment. Claims are made from it, so the older ones are void. */
  term: z.string(),
});

/** Gives the client's steps to one MCP connection. */
export function attachClient(run: TaskFolder, connection: string): void {
  writeRecord(join(run.directory, 'host.json'), { connection, term: randomBytes(12).toString('hex') });
}

export function attachedClient(run: TaskFolder): z.infer<typeof roleSchema> | undefined {
  return readRecord(join(run.directory, 'host.json'), roleSchema);
}

/** Lets a person attach this process's connection, for as long as the process lives. */
export function offerConnection(run: TaskFolder, connection: string): void {
  tryLease(join(run.directory, 'connections', connection));
}

export function refuseClosedConnection(run: TaskFolder, connection: string): void {
  if (!/^c-[0-9a-f]+$/.test(connection) || !currentHolder(join(run.directory, 'connections', connection)))
    throw new UserError(
      `The connection ${connection} is closed, or has not asked for ${run.id}. Ask for the run's status in your conversation, and use the command that it gives.`,
    );
}
