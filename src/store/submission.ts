import { existsSync, readFileSync } from 'node:fs';
import * as z from 'zod/mini';
import { parseJson } from '../schema/json.ts';
import { settingsSchema, storedFormat } from '../schema/spec.ts';
import { UserError } from '../schema/user-error.ts';
import { replaceFile } from './atomic-file.ts';
import { refuseNewerFormat, type TaskFolder } from './task-folder.ts';

const submissionSchema = z.lazy(() =>
  z.object({
    format: z.literal(storedFormat),
    /** Slurm's IDs. Each job waits for the one before it. */
    jobs: z.array(z.string().check(z.regex(/^\d+$/))),
    /** Until the task has had more attempts than this, `settings` and `followUp` are still to be used. */
    attemptsBefore: z.int(),
    settings: settingsSchema,
    followUp: z.optional(z.string()),
    /** A job with another behind it waits no longer than this for a usage limit. */
    longestHoldMs: z.number(),
    isCancelled: z.optional(z.boolean()),
  }),
);

/** What the latest `codeflower submit` of a task asked for. */
export type Submission = z.infer<typeof submissionSchema>;

export function readSubmission(task: TaskFolder): Submission | undefined {
  if (!existsSync(task.submission)) return undefined;
  const stored = parseJson(readFileSync(task.submission, 'utf8'));
  refuseNewerFormat(stored, task.submission);
  const { data } = submissionSchema.safeParse(stored);
  if (!data) throw new UserError(`${task.submission} is damaged. Restore it from a backup, or start a new task.`);
  return data;
}

export function writeSubmission(task: TaskFolder, submission: Submission): void {
  replaceFile(task.submission, `${JSON.stringify(submission, null, 2)}\n`, { durable: true });
}
