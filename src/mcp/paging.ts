import type { ChangedFile } from '../git/changes.ts';
import { UserError } from '../text/user-error.ts';
import { fileLines } from '../work/change-lines.ts';
import { cursor, linesOf, quoted, type Reply } from './tool.ts';

const pageBytes = 24_000;
/** OpenCode cuts a reply at 2,000 lines, and the cursor would skip what it has cut. */
const pageLines = 1_500;

/** `cursor` counts bytes. A page ends between two characters. */
export function pageOfText(text: string, cursor: number): { body: string; nextCursor: number | undefined } {
  const bytes = Buffer.from(text);
  const isInsideCharacter = (at: number): boolean => ((bytes[at] ?? 0) & 0xc0) === 0x80;
  if (cursor > bytes.length || isInsideCharacter(cursor))
    throw new UserError(`No page starts at cursor ${cursor}. Give 0, or the last nextCursor.`);
  let end = cursor + pageBytes;
  while (isInsideCharacter(end)) end--;
  const body = bytes
    .toString('utf8', cursor, end)
    .split(/(?<=\n)/, pageLines)
    .join('');
  const next = cursor + Buffer.byteLength(body);
  return { body, nextCursor: next < bytes.length ? next : undefined };
}

export function pageOfList<Item>(all: Item[], cursor: number, size: number): [items: Item[], next: number | undefined] {
  return [all.slice(cursor, cursor + size), cursor + size < all.length ? cursor + size : undefined];
}

export function moreLine(name: string, next: number | undefined): string | undefined {
  return next === undefined ? undefined : `There is more: call again with ${name} ${next}.`;
}

export const pageCursors = { cursor: cursor('the last nextCursor'), fileCursor: cursor('the last nextFileCursor') };

/** A long text and a list of changed files, each with a cursor of its own. */
export function pagedReply(
  heading: string,
  facts: object,
  text: string,
  changed: ChangedFile[],
  { cursor, fileCursor }: Record<keyof typeof pageCursors, number>,
): Reply {
  const { body, nextCursor } = pageOfText(text, cursor);
  const [files, nextFileCursor] = pageOfList(changed, fileCursor, 100);
  const summary = linesOf(
    heading,
    files.length > 0 && `Changed files:\n${quoted(fileLines(files))}`,
    moreLine('fileCursor', nextFileCursor),
    moreLine('cursor', nextCursor),
    body && 'Text:',
  );
  return { summary, data: { ...facts, files, fileCount: changed.length, nextCursor, nextFileCursor }, body };
}
