import { UserError } from '../text/user-error.ts';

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
