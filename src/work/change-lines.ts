import type { HandoffPreview, Receipt } from '../git/apply/handoff.ts';
import { columns } from '../text/columns.ts';
import { formatCount, shellWord, spelledOut } from '../text/wording.ts';
/** The list comes after the patch, where it is still on the screen. */
export function previewLines({ patch, files, commit, branch, destination }: HandoffPreview): string {
  const lines = [
    patch,
    fileLines(files),
    `Result: ${formatCount(files.length, 'file')} changed, at ${commit.slice(0, 12)}${branch ? ` on ${branch}` : ''}`,
    `Destination: ${destination.repository}, on ${destination.branch ?? 'no branch'} at ${destination.commit?.slice(0, 12) ?? 'no commit'}`,
  ];
  return spelledOut(lines.filter(Boolean).join('\n'));
}

export function fileLines(files: HandoffPreview['files']): string {
  const rows = files.map(({ status, path, oldPath, added, removed }) => [
    status,
    added === null ? 'binary' : `+${added} -${removed}`,
    [oldPath ?? [], path].flat().map(oneLineName).join(' -> '),
  ]);
  return columns(rows, Infinity);
}

/** A line break in a name must not pass for another row. */
function oneLineName(path: string): string {
  return /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
}

export function receiptLines({ filesChanged, commit, destination, appliedAt }: Receipt): string {
  return [
    `Staged ${formatCount(filesChanged, 'file')} of ${commit.slice(0, 12)} on ${destination.branch}, at ${appliedAt}.`,
    `Read them: git -C ${shellWord(destination.repository)} diff --cached`,
    'Checks and reviews were of that commit, so run your checks again here.',
  ].join('\n');
}
