import { mkdirSync, rmSync } from 'node:fs';
import { newRunUser } from '../runs/run-user.ts';

/** Records hold whole paths, so a fixture is written and opened in one place. */
export const storedHome = '/tmp/codeflower-stored';
export const batchWords = ['batch', '../samples.csv', '--prompt', '../prompt.md', '--name', 'reads'];

export function newStoredUser(options = {}) {
  rmSync(storedHome, { recursive: true, force: true });
  mkdirSync(storedHome);
  return newRunUser({ ...options, home: storedHome, config: { agent: 'claude' } });
}
