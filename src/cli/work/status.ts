import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { print, printJson } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { findWork } from '../../work/find.ts';
import { type Account, nameOf, type Work } from '../../work/work.ts';

type StatusFlags = TaskRequest & { json?: boolean; unfinished?: boolean };

/** As timeout(1) has it. */
const gaveUpExitCode = 124;

export async function statusCommand(name: string, flags: StatusFlags): Promise<void> {
  if (flags.unfinished)
    return (await import('./list.ts')).listCommand({ ...flags, only: ['queued', 'running', 'unknown', 'not_done'] });
  const work = await findWork(name, flags, await loadConfig(flags.config));
  show(await work.describe(), flags.json);
}

export async function resultCommand(name: string, flags: StatusFlags): Promise<void> {
  const work = await findWork(name, flags, await loadConfig(flags.config));
  const { status, result } = await work.outcome(0);
  if (!result) {
    const cure = `Wait for it: codeflower wait ${shellWord(work.folder.directory)}`;
    throw new UserError(`${nameOf(work)} has no result yet: its state is ${status.state}. ${cure}`);
  }
  process.exitCode = result.exitCode;
  show(result, flags.json);
}

export async function waitCommand(name: string, flags: StatusFlags): Promise<void> {
  await waitFor(await findWork(name, flags, await loadConfig(flags.config)), flags.json, flags.timeout);
}

/** Prints the result, and exits as the work did. */
export async function waitFor(work: Work, isJson: boolean | undefined, timeoutMs = Infinity): Promise<void> {
  const { status, result } = await work.outcome(Date.now() + timeoutMs);
  if (!result)
    throw new UserError(
      `${nameOf(work)} has not ended within --timeout. Its state is ${status.state}.`,
      gaveUpExitCode,
    );
  process.exitCode = result.exitCode;
  show(result, isJson);
}

function show({ lines, json }: Account, isJson: boolean | undefined): void {
  if (isJson) printJson(json);
  else print(lines.filter(Boolean).join('\n'));
}
