import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';

/** A tool that we compare with has a package of its own, so that only a benchmark installs it. */
export async function installPeer(directory: string): Promise<void> {
  if (!existsSync(join(directory, 'node_modules', '.package-lock.json'))) {
    await execa({ cwd: directory })`npm ci --ignore-scripts`;
  }
}
