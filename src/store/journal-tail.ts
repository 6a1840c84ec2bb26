import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';
import type { TaskEvent } from '../schema/events.ts';
import { emptyStatus, foldStatus, type Status } from '../schema/status.ts';
import { codeOf } from '../schema/user-error.ts';
import { attemptNumbers, journalFile, parseEvent } from './journal.ts';
import { readSnapshot, writeSnapshot } from './status-file.ts';
import type { TaskFolder } from './task-folder.ts';

/** The start of a line in one attempt's file. */
export type Position = Pick<Status, 'attempt' | 'bytes'>;

const chunkBytes = 64 << 10;
const newline = 0x0a;
const worthSavingEvents = 1_000;

/** The snapshot and the few events since, so its cost does not grow with the journal. A lost snapshot is rebuilt. */
export function readStatus(task: TaskFolder): Status {
  const attempts = attemptNumbers(task);
  const snapshot = readSnapshot(task);
  let status = attempts.includes(snapshot.attempt) ? snapshot : emptyStatus;
  let count = 0;
  for (const { event, end } of eventsFrom(task, status, attempts)) {
    status = { ...foldStatus(status, event), ...end };
    count++;
  }
  // An attempt that died before its first event has still ended the one before.
  const latest = attempts.at(-1) ?? 0;
  if (latest > status.attempt) return { ...status, finished: undefined };
  if (count > worthSavingEvents) writeSnapshot(task, status);
  return status;
}

/** The snapshot of a task whose latest attempt has recorded its outcome. It opens no journal. */
export function readFinalStatus(task: TaskFolder): Status | undefined {
  const snapshot = readSnapshot(task);
  return snapshot.finished && !existsSync(journalFile(task, snapshot.attempt + 1)) ? snapshot : undefined;
}

/** Each whole line from `start` on, through all later attempts. */
export function* eventsFrom(
  task: TaskFolder,
  start: Position,
  attempts = attemptNumbers(task),
): Generator<{ event: TaskEvent; end: Position }> {
  for (const attempt of attempts.filter((number) => number >= start.attempt)) {
    const file = journalFile(task, attempt);
    for (const { line, bytes } of linesOf(file, attempt === start.attempt ? start.bytes : 0)) {
      const event = parseEvent(line, file);
      if (event) yield { event, end: { attempt, bytes } };
    }
  }
}

/** Where the last `count` events of the latest attempt begin. */
export function tailStart(task: TaskFolder, count: number): Position {
  const attempt = attemptNumbers(task).at(-1) ?? 0;
  const descriptor = openIfThere(journalFile(task, attempt));
  if (descriptor === undefined) return { attempt, bytes: 0 };
  try {
    let left = count;
    for (let end = fstatSync(descriptor).size; end > 0; end -= chunkBytes) {
      const start = Math.max(0, end - chunkBytes);
      const chunk = readChunk(descriptor, start, end - start);
      for (let index = chunk.length - 1; index >= 0; index--)
        if (chunk[index] === newline && left-- === 0) return { attempt, bytes: start + index + 1 };
    }
    return { attempt, bytes: 0 };
  } finally {
    closeSync(descriptor);
  }
}

/** A last line with no end is still being written, and is left for the next look. */
function* linesOf(file: string, start: number): Generator<{ line: string; bytes: number }> {
  const descriptor = openIfThere(file);
  if (descriptor === undefined) return;
  try {
    let rest: Buffer = Buffer.alloc(0);
    for (let bytes = start; ; ) {
      const chunk = readChunk(descriptor, bytes + rest.length, Math.max(chunkBytes, rest.length));
      if (chunk.length === 0) return;
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(newline); end >= 0; end = rest.indexOf(newline)) {
        bytes += end + 1;
        yield { line: rest.toString('utf8', 0, end), bytes };
        rest = rest.subarray(end + 1);
      }
    }
  } finally {
    closeSync(descriptor);
  }
}

function readChunk(descriptor: number, start: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, readSync(descriptor, buffer, 0, length, start));
}

/** An attempt that is refused takes its file back. */
function openIfThere(file: string): number | undefined {
  try {
    return openSync(file, 'r');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
