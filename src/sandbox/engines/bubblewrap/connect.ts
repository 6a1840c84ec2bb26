import { existsSync, readFileSync } from 'node:fs';
import { machine } from 'node:os';
import { codeOf, messageOf, UserError } from '../../../text/user-error.ts';
import type { Engine, Image } from '../../engine.ts';
import { traitsOf } from '../../images/platform.ts';
import { type AskOptions, askProgram } from '../ask-program.ts';
import { isolation, startBubblewrap } from './start.ts';

export async function connect(signal: AbortSignal, isOnlyChoice: boolean): Promise<Engine> {
  if (process.platform !== 'linux') throw new UserError('it runs only on Linux.');
  const engine: Engine = {
    name: 'bubblewrap',
    description: 'bubblewrap',
    sharesNetwork: true,
    staysInJob: true,
    prepareImage: async () => hostImage(),
    start: startBubblewrap,
  };
  // With no other to fall back on, the task's own sandbox is the trial.
  if (isOnlyChoice) return { ...engine, diagnose: () => tryOut({ timeout: 60_000 }, 'bubblewrap does not work: ') };
  await tryOut({ signal });
  return engine;
}

/** Only a real sandbox shows whether user namespaces are allowed. */
async function tryOut(options: AskOptions, heading = ''): Promise<void> {
  try {
    await askProgram('bwrap', ['--ro-bind', '/', '/', ...isolation, '/bin/sh', '-c', ':'], options);
  } catch (error) {
    const cure =
      codeOf(error) === 'ENOENT'
        ? 'Install the package "bubblewrap".'
        : 'It needs unprivileged user namespaces, and on Ubuntu 24.04 or later an AppArmor profile for bwrap.';
    throw new UserError(`${heading}${messageOf(error)}. ${cure}`);
  }
}

/** Software built on one release of a distribution keeps working through its updates, so they share an ID. */
function hostImage(): Image {
  const release = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';
  const system = [/^ID="?([\w.-]+)/m, /^VERSION_ID="?([\w.-]+)/m].flatMap((field) => field.exec(release)?.[1] ?? []);
  return {
    name: "the host's system folders",
    reference: '/',
    id: ['host', ...system, machine()].join('-'),
    ...traitsOf('This machine', machine(), existsSync),
  };
}
