import { loadConfig } from '../../config/config.ts';
import { type HandoffPreview, previewHandoff } from '../../git/apply/handoff.ts';
import type { TaskRequest } from '../../request/request.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { columns } from '../../terminal/columns.ts';
import { print, printJson } from '../../terminal/output.ts';
import { formatCount, shellWord, spelledOut } from '../../text/wording.ts';

export async function diffCommand(name: string, flags: TaskRequest & { json?: boolean }): Promise<void> {
  const task = locateTask(name, flags, await loadConfig(flags.config));
  const preview = await previewHandoff(task);
  if (flags.json) return printJson(preview);
  const { problem } = preview;
  const next = problem
    ? `It cannot be applied. ${problem}`
    : `To stage it: codeflower apply ${shellWord(task.directory)}`;
  print(`${previewLines(preview)}\n${next}`);
}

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
