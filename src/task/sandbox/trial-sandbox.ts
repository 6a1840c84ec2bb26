import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { openSandbox, type Sandbox } from '../../sandbox/sandbox.ts';
import { createScratch, removeScratch } from '../../sandbox/scratch.ts';
import type { Workplace } from './workplace.ts';

/** A sandbox that belongs to no task, and has none of the user's files. Its home goes with it. */
export async function withTrialSandbox<Result>(
  { engine, image, kit }: Workplace,
  { isOffline, signal }: { isOffline: boolean; signal: AbortSignal },
  work: (sandbox: Sandbox) => Promise<Result>,
): Promise<Result> {
  const { directory } = createScratch('trial');
  try {
    const home = join(directory, 'home');
    mkdirSync(home);
    const mounts = [...kit, { source: home, target: sandboxPaths.home, writable: true }];
    const sandbox = await openSandbox(
      engine,
      {
        owner: directory,
        image,
        mounts,
        engineArguments: [],
        proxy: isOffline ? (connection) => connection.destroy() : undefined,
      },
      signal,
    );
    signal.addEventListener('abort', sandbox.stop);
    return await work(sandbox).finally(sandbox.stop);
  } finally {
    await removeScratch(directory);
  }
}
