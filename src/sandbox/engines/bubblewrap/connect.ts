import { existsSync, readFileSync } from 'node:fs';
import { machine } from 'node:os';
import { codeOf, messageOf, UserError } from '../../../schema/user-error.ts';
import type { Engine, Image } from '../../engine.ts';
import { traitsOf } from '../../images/platform.ts';
import { askProgram } from '../ask-program.ts';
import { isolation, startBubblewrap } from './start.ts';

export async function connect(signal: AbortSignal): Promise<Engine> {
  if (process.platform !== 'linux') throw new UserError('it runs only on Linux.');
  try {
    // The version says nothing of user namespaces: only a real sandbox does.
    const [version] = await Promise.all([
      askProgram('bwrap', ['--version'], { signal }),
      askProgram('bwrap', ['--ro-bind', '/', '/', ...isolation, '/bin/sh', '-c', ':'], { signal }),
    ]);
    return { name: 'bubblewrap', description: version, prepareImage: async () => hostImage(), start: startBubblewrap };
  } catch (error) {
    const cure =
      codeOf(error) === 'ENOENT'
        ? 'Install the package "bubblewrap".'
        : 'It needs unprivileged user namespaces, and on Ubuntu 24.04 or later an AppArmor profile for bwrap.';
    throw new UserError(`${messageOf(error)}. ${cure}`);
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
