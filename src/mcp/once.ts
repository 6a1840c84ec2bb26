import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { withLease } from '../store/lease.ts';
import { readRecord, writeRecord } from '../store/record.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { digestOf } from '../text/digest.ts';
import { UserError } from '../text/user-error.ts';
import type { Reply } from './tool.ts';

const operationSchema = z.object({ reply: z.optional(z.object({ summary: z.string(), data: z.looseObject({}) })) });

/** A repeat of `call`, also from another connection, gets the first reply and does nothing. A refused call is forgotten. */
export function once(
  task: TaskFolder,
  call: { operationId: string },
  signal: AbortSignal,
  act: () => Promise<Reply>,
): Promise<Reply> {
  const directory = join(task.directory, 'operations', digestOf(call));
  const file = join(directory, 'operation.json');
  return withLease(join(directory, 'lease'), { signal }, async () => {
    const earlier = readRecord(file, operationSchema);
    if (earlier?.reply) return earlier.reply;
    if (earlier)
      throw new UserError(
        'This call was cut short, and may have taken effect. Look with codeflower_get_run, and use a new operationId if it has not.',
      );
    writeRecord(file, {});
    const reply = await act().catch((error: unknown) => {
      rmSync(file);
      throw error;
    });
    writeRecord(file, { reply });
    return reply;
  });
}
