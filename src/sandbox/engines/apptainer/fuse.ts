import { closeSync, openSync } from 'node:fs';

/** Opening the device also finds a container that shows it and forbids its use. */
export function canMountSif(): boolean {
  try {
    closeSync(openSync('/dev/fuse', 'r+'));
    return true;
  } catch {
    return false;
  }
}
