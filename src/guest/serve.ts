import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { Duplex } from 'node:stream';
import type { GuestRequests, Hello } from '../schema/channel.ts';
import { messageOf } from '../schema/user-error.ts';
import { hideFromOtherProcesses, querySqlite } from './bun-only.ts';
import { measureCommands } from './commands.ts';
import { copyDatabase, restoreDatabase } from './database.ts';
import { isFull, listDirectory, prepare, readFile, remove } from './files.ts';
import { announceProcess, killAgent, reapOrphans, signal, startProcess, waitForProcess } from './processes.ts';
import { listen, offerStream } from './tunnel.ts';

const handlers: { [Name in keyof GuestRequests]: (request: GuestRequests[Name]) => unknown } = {
  hello,
  prepare,
  remove: ({ path }) => remove(path),
  list: ({ directory }) => listDirectory(directory),
  read: ({ path, limit }) => readFile(path, limit),
  announce: ({ id, ...request }) => announceProcess(id, request),
  wait: ({ id }) => waitForProcess(id),
  killAgent,
  freeze: ({ isFrozen }) => signal(-1, isFrozen ? 'SIGSTOP' : 'SIGCONT'),
  commands: measureCommands,
  findFull: ({ directories }) => directories.filter(isFull),
  restoreDatabase,
  copyDatabase,
  queryNumber: ({ path, query }) => Number(querySqlite(path, query)),
};

/** Answers the host over HTTP/2 on standard input and output. When that closes, PID 1 ends, and all else with it. */
export function serve(): void {
  if (process.pid !== 1) {
    console.error('The guest must be the first process of its sandbox. Leave out --init and --pid in --engine-arg.');
    process.exit(1);
  }
  hideFromOtherProcesses();
  setInterval(reapOrphans, 1_000);
  process.stdin.on('end', () => process.exit(0));
  createServer({ settings: { initialWindowSize: 1 << 20 }, maxSessionMemory: 1024 })
    .on('stream', (stream, headers) => void route(stream, headers))
    .on('sessionError', () => process.exit(1))
    .emit('connection', Duplex.from({ readable: process.stdin, writable: process.stdout }));
}

async function route(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
  stream.on('error', () => undefined);
  const [, name, id] = String(headers[':path']).split('/');
  try {
    if (name === 'accept') return offerStream(stream);
    if (name === 'process') return startProcess(Number(id), stream);
    const reply = await handlers[name as keyof GuestRequests]((await requestOf(stream)) as never);
    answer(stream, 200, Buffer.isBuffer(reply) ? reply : JSON.stringify(reply ?? null));
  } catch (error) {
    answer(stream, 500, messageOf(error));
  }
}

function requestOf(stream: ServerHttp2Stream): Promise<unknown> {
  const chunks: Buffer[] = [];
  stream.on('data', (chunk: Buffer) => chunks.push(chunk));
  return new Promise((resolve) => stream.on('end', resolve)).then(() => JSON.parse(Buffer.concat(chunks).toString()));
}

function answer(stream: ServerHttp2Stream, status: number, body: string | Buffer): void {
  if (stream.closed || stream.headersSent) return;
  stream.respond({ ':status': status });
  stream.end(body);
}

async function hello({ umask }: GuestRequests['hello']): Promise<Hello> {
  process.umask(umask);
  return {
    port: await listen(),
    environment: { ...process.env } as Record<string, string>,
  };
}
