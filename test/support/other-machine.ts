import { execFileSync, spawn } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { folderFor, root } from './engines.ts';

/**
 * A network namespace at the end of a veth pair, with servers of its own. All of it goes when the test ends.
 * `servers` maps a TCP port to a shell command, which runs in `folder` with a mount namespace of its own.
 */
export async function otherMachine(servers: Record<number, string>, folder = folderFor(root)) {
  // Both ranges are set aside for tests.
  const subnet = `198.18.${randomInt(256)}`;
  const subnet6 = `2001:db8:${randomInt(1, 65_536).toString(16)}:`;
  const link = `cf${randomBytes(5).toString('hex')}`;
  const addresses = (device: string, last: number) =>
    `ip address add ${subnet}.${last}/24 dev ${device}; ip address add ${subnet6}:${last}/64 dev ${device} nodad; ip link set ${device} up`;
  const script = `echo; read -r _; ip link set lo up; ${addresses('far', 2)}
    ${Object.values(servers)
      .map((command) => `(${command}) >/dev/null &`)
      .join('\n')}
    read -r _`;
  const machine = spawn('unshare', ['--net', '--mount', '--pid', '--kill-child', 'sh', '-ec', script], {
    cwd: folder,
    env: root.env,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const ended = once(machine, 'exit');
  onTestFinished(async () => {
    machine.stdin.end();
    await ended;
  });
  await once(createInterface(machine.stdout), 'line');
  const wire = `ip link add ${link} type veth peer name far netns ${machine.pid}; ${addresses(link, 1)}`;
  execFileSync('sh', ['-ec', wire], { env: root.env });
  machine.stdin.write('\n');
  const address = `${subnet}.2`;
  for (const port of Object.keys(servers)) await expect.poll(() => answers(address, Number(port))).toBe(true);
  return {
    address,
    address6: `${subnet6}:2`,
    /** The test machine's own, on the same wire. */
    hostAddress: `${subnet}.1`,
    hostAddress6: `${subnet6}:1`,
    /** On the wire, and nobody's until `appear`. */
    silentAddress: `${subnet}.3`,
    appear: () =>
      execFileSync(
        'nsenter',
        [`--net=/proc/${machine.pid}/ns/net`, 'ip', 'address', 'add', `${subnet}.3/24`, 'dev', 'far'],
        { env: root.env },
      ),
  };
}

export async function answers(host: string, port: number): Promise<boolean> {
  const socket = connect(port, host);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
