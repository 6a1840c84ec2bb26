import { createReadStream, readFileSync, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { readLimited, TooLargeError } from '../streams/read-limited.ts';
import { codeOf, messageOf, UserError } from './user-error.ts';
import { formatBytes } from './wording.ts';

const sizeLimit = 4 << 20;

export function readTextFile(path: string, label: string): Promise<string> {
  return decode(`${label} ${path}`, () => {
    const stats = statSync(path);
    // A pipe, as from <(command), has no size to go by.
    return stats.isFile() && stats.size <= sizeLimit
      ? readFileSync(path)
      : readLimited(createReadStream(path), sizeLimit);
  });
}

export function readText(stream: Readable, label: string): Promise<string> {
  return decode(label, () => readLimited(stream, sizeLimit));
}

/** UTF-8, without a byte order mark, and with Unix line ends. */
async function decode(label: string, read: () => Buffer | Promise<Buffer>): Promise<string> {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(await read());
  } catch (error) {
    throw new UserError(`${label} ${problemOf(error)}`);
  }
  if (text.includes('\0')) throw new UserError(`${label} ${notText}`);
  return text.replace(/\r\n?/g, '\n');
}

const notText = 'is not UTF-8 text. Save it as plain text in UTF-8.';

function problemOf(error: unknown): string {
  if (error instanceof TooLargeError) return `is larger than ${formatBytes(sizeLimit)}. Pass data with --input.`;
  if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') return notText;
  if (codeOf(error) === 'ENOENT') return 'does not exist. Check the path.';
  if (codeOf(error) === 'EISDIR') return 'is a folder. Name a file.';
  return `cannot be read: ${messageOf(error)}`;
}
