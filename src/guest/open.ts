import type { Hello, HelloRequest, NumberedProcess } from '../schema/channel.ts';
import { readLine } from '../schema/read-limited.ts';
import { messageOf } from '../schema/user-error.ts';
import { hideFromOtherProcesses } from './bun-only.ts';
import { prepare } from './files.ts';
import { reapOrphans, signal, startProcess } from './processes.ts';
import { listen } from './tunnel.ts';

/** The guest's life: three lines of JSON, then HTTP/2. When its input closes, PID 1 ends, and all else with it. */
export async function open(): Promise<void> {
  if (process.pid !== 1) {
    console.error('The guest must be the first process of its sandbox. Leave out --init and --pid in --engine-arg.');
    process.exit(1);
  }
  process.stdin.on('end', end);
  const reply = await hello(await nextLine<HelloRequest>()).catch((error: unknown) => ({ error: messageOf(error) }));
  process.stdout.write(`${JSON.stringify(reply)}\n`);
  hideFromOtherProcesses();
  const first = await nextLine<NumberedProcess | null>();
  if (first) startProcess(first);
  setInterval(reapOrphans, 1_000);
  (await import('./serve.ts')).serve();
}

async function nextLine<Message>(): Promise<Message> {
  return JSON.parse((await readLine(process.stdin, Number.POSITIVE_INFINITY)) ?? end());
}

async function hello({ umask, wantsPort, ...preparation }: HelloRequest): Promise<Hello> {
  process.umask(umask);
  prepare(preparation);
  const port = wantsPort ? await listen() : undefined;
  return { port, environment: { ...process.env } as Record<string, string> };
}

function end(): never {
  // The kernel would end them too, but only after it has cleared the guest away.
  signal(-1, 'SIGKILL');
  process.exit(0);
}
