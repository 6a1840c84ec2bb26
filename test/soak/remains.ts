import { readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { scratchPrefix } from '../../src/sandbox/scratch.ts';
import { leftovers, type Setup } from '../support/engines.ts';

/** Each process, container, socket and temporary file of the user's tasks that is still there. */
export function remains(user, setup: Setup): string[] {
  const names = user.tasks().map(scratchPrefix);
  const isOurs = (text: string) => [user.home, ...names].some((mark) => text.includes(mark));
  const files = readdirSync(user.home, { recursive: true, withFileTypes: true });
  return [
    ...user.leftovers(),
    ...names.flatMap((name) => leftovers(setup, name)),
    ...readdirSync('/proc').map(describeProcess).filter(isOurs),
    ...readFileSync('/proc/net/unix', 'utf8').split('\n').filter(isOurs),
    ...[tmpdir(), '/var/tmp', '/dev/shm'].flatMap((folder) => readdirSync(folder)).filter(isOurs),
    ...files
      .filter((file) => file.isSocket() || file.name.endsWith('.tmp'))
      .map((file) => join(file.parentPath, file.name)),
  ];
}

/** A helper on the host may have the user's home only in its environment. */
function describeProcess(pid: string): string {
  try {
    const [command, environment] = ['cmdline', 'environ'].map((name) => readFileSync(`/proc/${pid}/${name}`, 'utf8'));
    return `${pid} ${command} ${environment.split('\0').filter((entry) => /^(HOME|TMPDIR)=/.test(entry))}`;
  } catch {
    return '';
  }
}
