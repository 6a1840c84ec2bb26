import { copyFileSync, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { querySqlite } from './bun-only.ts';
import type { Database } from './protocol/channel.ts';

let copiedVersion = '';

export function restoreDatabase({ live, copy }: Database): void {
  if (!existsSync(live) && existsSync(copy)) copyFileSync(copy, live);
}

/** SQLite writes only on local disk. What reaches the home is a whole file, by a rename. */
export function copyDatabase({ live, copy }: Database): void {
  const stats = [live, `${live}-wal`].map((path) => statSync(path, { throwIfNoEntry: false }));
  const version = stats.map((file) => `${file?.mtimeMs} ${file?.size}`).join();
  if (!stats[0] || version === copiedVersion) return;
  const snapshot = `${live}.snapshot`;
  rmSync(snapshot, { force: true });
  querySqlite(live, 'VACUUM INTO ?', snapshot);
  copyFileSync(snapshot, `${copy}.new`);
  renameSync(`${copy}.new`, copy);
  copiedVersion = version;
}
