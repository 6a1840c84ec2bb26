import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** Whether there is a screen to draw on. */
export function hasScreen(): boolean {
  return process.stdout.isTTY === true && process.env.TERM !== 'dumb' && isInForeground();
}

/** Whether somebody can be asked. */
export function hasKeyboard(): boolean {
  return process.stdout.isTTY === true && process.stdin.isTTY === true && isInForeground();
}

/** After `&`, or under `timeout`, a process that touches the keyboard is stopped by the kernel. */
function isInForeground(): boolean {
  try {
    if (process.platform === 'linux') {
      const [, , group, , , foreground] = readFileSync('/proc/self/stat', 'utf8')
        .replace(/^.*\) /s, '')
        .split(' ');
      return group === foreground;
    }
    return execFileSync('/bin/ps', ['-o', 'stat=', '-p', String(process.pid)]).includes('+');
  } catch {
    return false;
  }
}
