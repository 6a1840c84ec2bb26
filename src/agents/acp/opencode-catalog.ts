import { closeSync, existsSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../text/json.ts';

const windowBytes = 4 << 20;
const token = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|![01]|[\w$]+(?=:)|-?[\d.]+(?:e-?\d+)?|null|[{}[\],:]/gy;

/**
 * OpenCode's program holds the models of every provider, and it prepares them all at each start, which is nearly half of that.
 * This copies the entries of `providers` into `file`, for it to read instead. Where a version stores them in another
 * way, there is no file, and OpenCode takes its whole list.
 */
export function extractCatalog(directory: string, providers: string[], file: string): void {
  const program = join(directory, 'bin/opencode');
  if (!existsSync(program)) return;
  const entries = providers.map((id) => [id, leadingObject(textFrom(program, `{id:"${id}",env:[`))]);
  if (entries.every(([, entry]) => entry))
    writeFileSync(join(directory, file), JSON.stringify(Object.fromEntries(entries)));
}

/** What begins at the first `mark`. The program has 200 MB, so it is read a part at a time. */
function textFrom(path: string, mark: string): string {
  const descriptor = openSync(path, 'r');
  const buffer = Buffer.alloc(windowBytes);
  const read = (position: number): Buffer => buffer.subarray(0, readSync(descriptor, buffer, 0, windowBytes, position));
  try {
    for (let position = 0; ; position += windowBytes - mark.length) {
      const part = read(position);
      const found = part.indexOf(mark);
      if (found >= 0) return read(position + found).toString();
      if (part.length < windowBytes) return '';
    }
  } finally {
    closeSync(descriptor);
  }
}

/** The minified object literal that `source` begins with, if it is plain data. Nothing of it is run. */
export function leadingObject(source: string): unknown {
  let json = '';
  let depth = 0;
  for (const { 0: text, index } of source.matchAll(token)) {
    json += asJson(text, source[index + text.length] === ':');
    if (text === '{') depth++;
    if (text === '}' && --depth === 0) return parseJson(json);
  }
  return undefined;
}

function asJson(text: string, isKey: boolean): string {
  if (/^["']/.test(text)) return `"${text.slice(1, -1).replace(/\\.|"/g, (found) => jsonEscapes.get(found) ?? found)}"`;
  if (isKey) return `"${text}"`;
  if (text.startsWith('!')) return String(text === '!0');
  return /^[-\d.]/.test(text) ? String(Number(text)) : text;
}

const jsonEscapes = new Map([
  ['"', '\\"'],
  ["\\'", "'"],
  ['\\x', '\\u00'],
]);
