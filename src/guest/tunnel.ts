import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { ServerHttp2Stream } from 'node:http2';
import { type AddressInfo, connect, createServer } from 'node:net';
import type { Duplex } from 'node:stream';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import type { Service } from './protocol/channel.ts';

const waiting: Record<Service, { takers: ((stream: Duplex) => void)[]; streams: ServerHttp2Stream[] }> = {
  supervisor: { takers: [], streams: [] },
  proxy: { takers: [], streams: [] },
  outward: { takers: [], streams: [] },
};

/** Listens on the sandbox's loopback for one of the host's services, and returns the port, which is none of `taken`. */
export async function listen(service: Service, taken: number[] = []): Promise<number> {
  const server = createServer({ noDelay: true, pauseOnConnect: true }, async (socket) => {
    socket.on('error', () => undefined);
    const outward = await reach(service);
    if (socket.destroyed) return void outward.destroy();
    socket.on('close', () => outward.end(() => outward.destroy()));
    outward.on('close', () => socket.end());
    socket.pipe(outward).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return taken.includes(port) ? listen(service, taken).finally(() => server.close()) : port;
}

/** A new connection to one of the host's services: through its socket, or else over the channel. */
export async function reach(service: Service): Promise<Duplex> {
  if (existsSync(sandboxPaths.sockets)) {
    const socket = connect({ path: `${sandboxPaths.sockets}/${service}`, allowHalfOpen: true });
    socket.on('error', () => undefined);
    if (await once(socket, 'connect').catch(() => undefined)) return socket;
  }
  return new Promise((take) => {
    waiting[service].takers.push(take);
    pair(service);
  });
}

/** The host opens streams ahead of need, and each is answered when a connection comes. */
export function offerStream(service: Service, stream: ServerHttp2Stream): void {
  waiting[service].streams.push(stream);
  pair(service);
}

function pair(service: Service): void {
  const { takers, streams } = waiting[service];
  const [take] = takers;
  const [stream] = streams;
  if (!take || !stream) return;
  takers.shift();
  streams.shift();
  stream.respond({ ':status': 200 });
  take(stream);
}
