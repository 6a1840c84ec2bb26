import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { ServerHttp2Stream } from 'node:http2';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Service } from '../schema/channel.ts';
import { sandboxPaths } from '../schema/sandbox-paths.ts';

const waiting: Record<Service, { sockets: Socket[]; streams: ServerHttp2Stream[] }> = {
  supervisor: { sockets: [], streams: [] },
  proxy: { sockets: [], streams: [] },
};

/** Listens on the sandbox's loopback for one of the host's services, and returns the port. */
export async function listen(service: Service): Promise<number> {
  const hasSockets = existsSync(sandboxPaths.sockets);
  const server = createServer({ noDelay: true, pauseOnConnect: true }, (socket) => {
    const overChannel = (): void => {
      waiting[service].sockets.push(socket);
      pair(service);
    };
    socket.on('error', () => undefined);
    if (hasSockets) overSocket(service, socket, overChannel);
    else overChannel();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** The host opens streams ahead of need, and each is answered when a connection comes. */
export function offerStream(service: Service, stream: ServerHttp2Stream): void {
  waiting[service].streams.push(stream);
  pair(service);
}

function overSocket(service: Service, socket: Socket, otherwise: () => void): void {
  const outward = connect(`${sandboxPaths.sockets}/${service}`).once('error', otherwise);
  outward.once('connect', () => {
    outward.off('error', otherwise).on('error', () => socket.destroy());
    socket.on('close', () => outward.destroy());
    socket.pipe(outward).pipe(socket);
  });
}

function pair(service: Service): void {
  const { sockets, streams } = waiting[service];
  while (sockets[0]?.destroyed) sockets.shift();
  const [socket] = sockets;
  const [stream] = streams;
  if (!socket || !stream) return;
  sockets.shift();
  streams.shift();
  stream.respond({ ':status': 200 });
  socket.on('close', () => stream.close());
  stream.on('close', () => socket.end());
  socket.pipe(stream).pipe(socket);
}
