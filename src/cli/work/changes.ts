import { loadConfig } from '../../config/config.ts';
import { applyHandoff, previewHandoff } from '../../git/apply/handoff.ts';
import type { TaskRequest } from '../../request/request.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { confirmByTyping } from '../../terminal/keyboard.ts';
import { print, printJson } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { previewLines, receiptLines } from '../../work/change-lines.ts';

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
