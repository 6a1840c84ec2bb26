import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { keepTail } from '../../schema/text-tail.ts';
import { messageOf, UserError } from '../../schema/user-error.ts';
import type { RunningSandbox, SandboxExit } from '../engine.ts';

export interface Launch {
  program: string;
  arguments: string[];
  environment: NodeJS.ProcessEnv;
  directory: string;
  notices: string[];
  /** For an engine whose sandbox is not in the launcher's process group. */
  removeSandbox?(): Promise<unknown>;
}

/** Starts the program that stands for the sandbox, in a session of its own: away from the terminal and its Ctrl+C. */
export async function launch(options: Launch): Promise<RunningSandbox> {
  const child = spawn(options.program, options.arguments, {
    env: options.environment,
    cwd: options.directory,
    detached: true,
  });
  await once(child, 'spawn').catch((error: unknown) => {
    throw new UserError(`Cannot start ${options.program}: ${messageOf(error)}. Install it, or use another --engine.`);
  });
  // A write to a sandbox that has ended shows in `exited`.
  child.stdin.on('error', () => {});
  const stderr = keepTail(child.stderr);
  let hasEnded = false;
  const exited = Promise.all([
    new Promise<number | null>((resolve) => child.once('exit', resolve)),
    // The sandbox holds this pipe, so it closes only when that is gone too.
    new Promise((resolve) => child.stderr.once('close', resolve)),
  ]).then(([code]): SandboxExit => {
    hasEnded = true;
    return { code: code ?? undefined, stderr: stderr() };
  });

  async function kill(): Promise<void> {
    if (hasEnded) return;
    killGroup(child.pid);
    await Promise.all([exited, options.removeSandbox?.()]);
  }
  return { stdin: child.stdin, stdout: child.stdout, notices: options.notices, exited, kill };
}

function killGroup(leader: number | undefined): void {
  try {
    if (leader) process.kill(-leader, 'SIGKILL');
  } catch {
    // It ended by itself in the meantime.
  }
}
