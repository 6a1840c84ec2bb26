import { printable } from '../text/printable.ts';

/** A reader that has stopped reading must not make the task's memory grow. */
const backlogLimit = 8 << 20;

// A closed pipe or terminal ends the output, not the task.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

export function print(text: string): void {
  if (!isBackedUp()) process.stdout.write(`${printable(text)}\n`);
}

export function isBackedUp(): boolean {
  return !process.stdout.writable || process.stdout.writableLength >= backlogLimit;
}

export function printError(text: string): void {
  process.stderr.write(`codeflower: ${printable(text)}\n`);
}

/** On one line, with the characters that JSON leaves alone and a terminal obeys escaped too. */
export function printJson(value: object): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  print(JSON.stringify(value).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escaped));
}
