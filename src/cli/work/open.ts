import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { type Config, loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { openInBrowser } from '../../work/open-page.ts';

interface OpenFlags extends TaskRequest {
  json?: boolean;
  report?: boolean;
  link?: boolean;
  stop?: boolean;
}

export async function openCommand(name: string | undefined, flags: OpenFlags): Promise<void> {
  const config = await loadConfig(flags.config);
  if (flags.stop) return stopServer(config);
  if (flags.report || flags.json) return openReport(name ?? 'last', flags, config);
  // A pipe may lead to a log, or to a model.
  const { isTTY } = process.stdout;
  if (flags.link && !isTTY) throw new UserError('A link that signs in is printed only to a terminal. Run this in one.');
  const { openPage, signInAdvice } = await import('../../work/open-page.ts');
  const page = flags.link ? undefined : await openPage(name, config, flags);
  print(page && (page.isOpened || !isTTY) ? page.message : await signInAdvice(name, config, flags));
}

/** The copy in the task's folder, which no agent can have written. */
async function openReport(name: string, flags: OpenFlags, config: Config): Promise<void> {
  const { id, report, directory } = locateTask(name, flags, config);
  if (!existsSync(report))
    throw new UserError(
      `Task ${id} has no report. Build one from its records: codeflower report ${shellWord(directory)}`,
    );
  const url = pathToFileURL(report).href;
  if (flags.json) return printJson({ id, report, url });
  print(`Report: ${report}`);
  if (!(await openInBrowser(() => url)))
    printError('There is no display here. Copy that one file to your own machine.');
}

async function stopServer(config: Config): Promise<void> {
  const { liveAddress, serverFolder } = await import('../../work/page-address.ts');
  const address = liveAddress(serverFolder(config));
  if (address) process.kill(address.pid);
  print(
    address ? 'The web server is stopped, and every browser signed out. The work goes on.' : 'No web server runs here.',
  );
}
