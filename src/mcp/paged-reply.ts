import { fileLines } from '../cli/work/diff.ts';
import type { ChangedFile } from '../git/changes.ts';
import { moreLine, pageOfList, pageOfText } from './paging.ts';
import { cursor, linesOf, quoted, type Reply } from './tool.ts';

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
