import { loadConfig } from '../../config/config.ts';
import { applyHandoff, previewHandoff, type Receipt } from '../../git/apply/handoff.ts';
import type { TaskRequest } from '../../request/request.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { confirmByTyping } from '../../terminal/confirm.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { formatCount, shellWord } from '../../text/wording.ts';
import { previewLines } from './diff.ts';

export async function applyCommand(name: string, flags: TaskRequest): Promise<void> {
  const task = locateTask(name, flags, await loadConfig(flags.config));
  const preview = await previewHandoff(task);
  if (preview.receipt)
    return print(`This was applied before, and nothing is done now.\n${receiptLines(preview.receipt)}`);
  if (preview.problem) throw new UserError(preview.problem);
  print(`${previewLines(preview)}\nThese changes will be staged there, and not committed.`);
  if (!(await confirmByTyping('apply'))) throw new UserError('Nothing was applied.');
  print(receiptLines(await applyHandoff(task, preview.previewId)));
}

export function receiptLines({ filesChanged, commit, destination, appliedAt }: Receipt): string {
  return [
    `Staged ${formatCount(filesChanged, 'file')} of ${commit.slice(0, 12)} on ${destination.branch}, at ${appliedAt}.`,
    `Read them: git -C ${shellWord(destination.repository)} diff --cached`,
    'Checks and reviews were of that commit, so run your checks again here.',
  ].join('\n');
}
