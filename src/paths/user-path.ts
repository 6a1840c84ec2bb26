import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** An absolute path, with the `~` that a shell leaves alone inside quotes or after `=`. */
export function userPath(path: string, base = process.cwd()): string {
  return resolve(
    base,
    path.replace(/^~(?=$|\/)/, () => homedir()),
  );
}
