import { once } from 'node:events';
import type { ServerHttp2Stream } from 'node:http2';
import { type AddressInfo, createServer, type Socket } from 'node:net';

const sockets: Socket[] = [];
const streams: ServerHttp2Stream[] = [];

/** Listens on the sandbox's loopback and returns the port. */
export async function listen(): Promise<number> {
  const server = createServer({ noDelay: true, pauseOnConnect: true }, (socket) => {
    sockets.push(socket.on('error', () => undefined));
    pair();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** The host opens streams ahead of need, and each is answered when a connection comes. */
export function offerStream(stream: ServerHttp2Stream): void {
  streams.push(stream);
  pair();
}

function pair(): void {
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
