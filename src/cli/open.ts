import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { loadConfig } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { within } from '../schema/awake-timer.ts';
import { messageOf, UserError } from '../schema/user-error.ts';
import { shellWord } from '../schema/wording.ts';
import { locateTask } from '../task/continued-task.ts';
import { print, printError, printJson } from '../terminal/output.ts';

/** It opens the copy in the task's folder, which no agent can have written. */
export async function openCommand(name: string, flags: TaskFlags & { json?: boolean }): Promise<void> {
  const { id, report, directory } = locateTask(name, flags, await loadConfig(flags.config));
  if (!existsSync(report))
    throw new UserError(
      `Task ${id} has no report. Build one from its records: codeflower report ${shellWord(directory)}`,
    );
  const url = pathToFileURL(report).href;
  if (flags.json) return printJson({ id, report, url });
  print(`Report: ${report}`);
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const opener = BROWSER || (process.platform === 'darwin' ? 'open' : (DISPLAY || WAYLAND_DISPLAY) && 'xdg-open');
  if (!opener) return printError('There is no display here. Copy that one file to your own machine, or set $BROWSER.');
  await launch(opener, url).catch((error: unknown) => {
    throw new UserError(`${opener} did not open it: ${messageOf(error)}. Set $BROWSER to a browser's program.`);
  });
}

/** A browser that was not yet running stays, so only a quick failure is waited for. */
async function launch(opener: string, url: string): Promise<void> {
  const child = spawn(opener, [url], { stdio: 'ignore', detached: true });
  const [code] = (await within(1_000, once(child, 'exit'))) ?? [];
  if (code) throw new Error(`exit status ${code}`);
}
