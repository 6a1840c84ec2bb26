import type { Readable } from 'node:stream';

export class TooLargeError extends Error {}

/** Reads a whole stream, but stops as soon as it passes `limit` bytes. */
export async function readLimited(stream: Readable, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > limit) throw new TooLargeError(`it has more than ${limit} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

/** Reads one line, and leaves what follows it in the stream. Undefined if the stream ends first, or the line is too long. */
export function readLine(stream: Readable, limit: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const settle = (line?: string): void => {
      stream.pause().off('data', onData).off('close', settle).off('end', settle);
      resolve(typeof line === 'string' ? line : undefined);
    };
    const onData = (chunk: Buffer): void => {
      const end = chunk.indexOf('\n');
      chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
      size += chunk.length;
      if (end < 0 && size <= limit) return;
      settle(end < 0 ? undefined : Buffer.concat(chunks).toString());
      if (end >= 0 && end + 1 < chunk.length) stream.unshift(chunk.subarray(end + 1));
    };
    if (stream.destroyed) resolve(undefined);
    else stream.on('data', onData).on('close', settle).on('end', settle).resume();
  });
}
