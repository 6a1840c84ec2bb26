import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { storedFormat } from '../schema/spec.ts';
import { parseJson } from '../text/json.ts';
import { replaceFile } from './atomic-file.ts';
import type { TaskFolder } from './task-folder.ts';

const messageSchema = z.object({
  format: z.literal(storedFormat),
  kind: z.enum(['steer', 'pause', 'resume', 'cancel', 'answer']),
  text: z.string(),
  /** The key of the call that an answer is for. */
  to: z.optional(z.string()),
});

export interface InboxMessage extends z.infer<typeof messageSchema> {
  id: string;
}

/** Leaves a file for the task's supervisor, which may be on another node. It removes the file once it has acted. */
export function post(task: TaskFolder, kind: InboxMessage['kind'], text = '', to?: string): string {
  const id = `${Date.now()}-${randomBytes(3).toString('hex')}`;
  mkdirSync(task.inbox, { recursive: true });
  replaceFile(pathOf(task, id), JSON.stringify({ format: storedFormat, kind, text, to }));
  return id;
}

/** Oldest first. */
export function readInbox(task: TaskFolder): InboxMessage[] {
  const names = existsSync(task.inbox) ? readdirSync(task.inbox) : [];
  return names.sort().flatMap((name) => {
    const [, id] = /^([\w-]+)\.json$/.exec(name) ?? [];
    const message = id && messageSchema.safeParse(parseJson(readFileSync(pathOf(task, id), 'utf8'))).data;
    return id && message ? [{ ...message, id }] : [];
  });
}

export function isWaiting(task: TaskFolder, id: string): boolean {
  // An NFS client checks its cache when a folder is opened, but not for a single name.
  return readdirSync(task.inbox).includes(`${id}.json`);
}

export function removeMessage(task: TaskFolder, id: string): void {
  rmSync(pathOf(task, id), { force: true });
}

function pathOf(task: TaskFolder, id: string): string {
  return join(task.inbox, `${id}.json`);
}
