import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isRunning } from './lease.ts';

/** A private folder for a few files, for the length of `work`. Its name tells whose it is, in case this process is killed. */
export async function withTemporaryFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), prefixOf(process.pid)));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The killed process may have been on another machine, and its pid in use here. */
export function removeTemporaryFoldersOf(killedPid: number): void {
  if (isRunning(killedPid)) return;
  try {
    for (const name of readdirSync(tmpdir()).filter((each) => each.startsWith(prefixOf(killedPid))))
      rmSync(join(tmpdir(), name), { recursive: true, force: true });
  } catch {
    // Some sites let nobody list it, and a folder that stays harms no task.
  }
}

function prefixOf(pid: number): string {
  return `codeflower-pid${pid}-`;
}
