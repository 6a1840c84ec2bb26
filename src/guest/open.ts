import { readSync, writeSync } from 'node:fs';
import { messageOf } from '../text/user-error.ts';
import { hideFromOtherProcesses } from './bun-only.ts';
import { prepare } from './files.ts';
import { holdCalls } from './outward/seccomp.ts';
import { reapOrphans, signal, startProcess } from './processes.ts';
import type { Hello, HelloRequest, NumberedProcess } from './protocol/channel.ts';
import { ownNetwork } from './protocol/own-network.ts';

/** What was read past the last line. */
let unread: Buffer = Buffer.alloc(0);
/** Put off until the first process has started. Calls that it makes sooner wait. */
let answerHeldCalls: (() => Promise<void>) | undefined;

/** The guest's life: three lines of JSON, then HTTP/2. When its input closes, PID 1 ends, and all else with it. */
export async function open(): Promise<void> {
  if (process.pid !== 1) {
    console.error('The guest must be the first process of its sandbox. Leave out --init and --pid in --engine-arg.');
    process.exit(1);
  }
  // Before calls are held, as the filter turns this into nothing.
  hideFromOtherProcesses();
  const reply = await hello(nextLine<HelloRequest>()).catch((error: unknown) => ({ error: messageOf(error) }));
  writeSync(1, `${JSON.stringify(reply)}\n`);
  const first = nextLine<NumberedProcess | null>();
  if (first) startProcess(first);
  setInterval(reapOrphans, 1_000);
  process.stdin.on('end', end);
  if (unread.length > 0) process.stdin.unshift(unread);
  (await import('./serve.ts')).serve();
  await answerHeldCalls?.();
}

/** Without streams, since the agent is to start before they are loaded. */
function nextLine<Message>(): Message {
  const chunks = [unread];
  for (let last = unread; !last.includes('\n'); chunks.push(last)) {
    const room = Buffer.allocUnsafe(65_536);
    last = room.subarray(0, readSync(0, room) || end());
  }
  const all = Buffer.concat(chunks);
  const length = all.indexOf('\n');
  unread = all.subarray(length + 1);
  return JSON.parse(all.toString('utf8', 0, length));
}

async function hello({ umask, services, hostPorts, ...preparation }: HelloRequest): Promise<Hello> {
  process.umask(umask);
  prepare(preparation);
  const proxyOnly = hostPorts && (await openNetwork(hostPorts));
  const ports: Hello['ports'] = {};
  for (const service of proxyOnly ? [...services, 'proxy' as const] : services)
    ports[service] = await (await import('./tunnel.ts')).listen(service, hostPorts);
  return {
    ports,
    proxyOnly,
    network: hostPorts || ports.proxy ? ownNetwork() : undefined,
    environment: { ...process.env } as Record<string, string>,
  };
}

/** Returns the reason, if other machines can be reached only through a proxy. */
async function openNetwork(hostPorts: number[]): Promise<string | undefined> {
  const listener = holdCalls();
  if (typeof listener === 'number') {
    answerHeldCalls = async () => (await import('./outward/redirect.ts')).redirectCalls(listener, hostPorts);
    return undefined;
  }
  const { forwardPort } = await import('./outward/dial.ts');
  const results = await Promise.allSettled(hostPorts.map(forwardPort));
  const closed = hostPorts.filter((_, index) => results[index]?.status === 'rejected');
  return closed.length > 0 ? `${listener} (the host's port ${closed.join(' and ')} is out of reach too)` : listener;
}

function end(): never {
  // The kernel would end them too, but only after it has cleared the guest away.
  signal(-1, 'SIGKILL');
  process.exit(0);
}
