import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { UserError } from '../../src/text/user-error.ts';

const installers = {
  // One stale source fails the update, though the package may well be had from another.
  'apt-get': 'apt-get update -qq; apt-get install -y -qq --no-install-recommends bubblewrap',
  dnf: 'dnf install -y bubblewrap',
  zypper: 'zypper --non-interactive install bubblewrap',
  pacman: 'pacman -S --noconfirm bubblewrap',
  apk: 'apk add bubblewrap',
};

export async function installBubblewrap(): Promise<void> {
  const [, command] = Object.entries(installers).find(([program]) => isOnPath(program)) ?? [];
  const isRoot = process.getuid?.() === 0;
  const byHand = `Have the package "bubblewrap" installed${command ? ` (as root: ${command})` : ''}, and run the demo again.`;
  if (!command) throw new UserError(`No sandbox engine works here, and no known package manager is present. ${byHand}`);
  if (!isRoot && !isOnPath('sudo'))
    throw new UserError(`No sandbox engine works here, and there is no sudo. ${byHand}`);
  console.log(
    `\nNo sandbox engine works here, so the demo installs bubblewrap${isRoot ? '' : ', with sudo'}:\n  ${command}`,
  );
  const { failed } = await execa({ stdio: 'inherit', reject: false })`${isRoot ? [] : ['sudo']} sh -c ${command}`;
  if (failed) throw new UserError(`bubblewrap could not be installed. ${byHand}`);
}

export function isOnPath(program: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));
}
