import { readSync, writeSync } from 'node:fs';
import type { Hello, HelloRequest, NumberedProcess } from '../schema/channel.ts';
import { ownNetwork } from '../schema/own-network.ts';
import { messageOf } from '../schema/user-error.ts';
import { hideFromOtherProcesses } from './bun-only.ts';
import { prepare } from './files.ts';
import { reapOrphans, signal, startProcess } from './processes.ts';

/** What was read past the last line. */
let unread: Buffer = Buffer.alloc(0);

/** The guest's life: three lines of JSON, then HTTP/2. When its input closes, PID 1 ends, and all else with it. */
export async function open(): Promise<void> {
  if (process.pid !== 1) {
    console.error('The guest must be the first process of its sandbox. Leave out --init and --pid in --engine-arg.');
    process.exit(1);
  }
  const reply = await hello(nextLine<HelloRequest>()).catch((error: unknown) => ({ error: messageOf(error) }));
  writeSync(1, `${JSON.stringify(reply)}\n`);
  hideFromOtherProcesses();
  const first = nextLine<NumberedProcess | null>();
  if (first) startProcess(first);
  setInterval(reapOrphans, 1_000);
  process.stdin.on('end', end);
  if (unread.length > 0) process.stdin.unshift(unread);
  (await import('./serve.ts')).serve();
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

async function hello({ umask, services, ...preparation }: HelloRequest): Promise<Hello> {
  process.umask(umask);
  prepare(preparation);
  const ports: Hello['ports'] = {};
  for (const service of services) ports[service] = await (await import('./tunnel.ts')).listen(service);
  return {
    ports,
    network: ports.proxy ? ownNetwork() : undefined,
    environment: { ...process.env } as Record<string, string>,
  };
}

function end(): never {
  // The kernel would end them too, but only after it has cleared the guest away.
  signal(-1, 'SIGKILL');
  process.exit(0);
}
