import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import type { Duplex } from 'node:stream';
import { joinStreams } from '../../streams/join-streams.ts';
import { connectResults, type Destination, framed, nameService, unframed } from '../protocol/outward.ts';
import { reach } from '../tunnel.ts';

/** Has the host connect. Gives the connection, or the error's number. */
export async function dial({ address, port }: Destination): Promise<Duplex | number> {
  const stream = await reach('outward');
  stream.write(`${JSON.stringify({ address, port })}\n`);
  const result = await new Promise<number>((resolve) => {
    const fail = (): void => resolve(connectResults.ENETUNREACH);
    const take = (chunk: Buffer): void => {
      stream.pause();
      if (chunk.length > 1) stream.unshift(chunk.subarray(1));
      resolve(chunk.readUInt8());
    };
    stream.once('data', take).once('end', fail).once('close', fail);
  });
  if (result === connectResults.connected) return stream;
  stream.destroy();
  return result;
}

/** Where calls cannot be intercepted, a listener stands in for a service on the host's loopback. */
export async function forwardPort(port: number): Promise<void> {
  const server = createServer({ allowHalfOpen: true, pauseOnConnect: true, noDelay: true }, async (socket) => {
    socket.on('error', () => undefined);
    const outward = await dial({ address: '127.0.0.1', port });
    if (typeof outward === 'number') socket.destroy();
    else joinStreams(socket, outward);
  });
  await once(server.listen(port), 'listening');
}

/** Answers DNS over UDP, and returns the port. That is 53 only where the engine lets us have it. */
export async function serveNames(): Promise<number> {
  const listen = async (port: number): Promise<number> => {
    const server = createSocket('udp4').on('message', (query, client) => {
      ask(query).then(
        (reply) => reply && server.send(reply, client.port, client.address),
        () => undefined,
      );
    });
    await once(server.bind(port, nameService.address), 'listening');
    return server.on('error', () => undefined).address().port;
  };
  return listen(nameService.port).catch(() => listen(0));
}

async function ask(query: Buffer): Promise<Buffer | undefined> {
  const stream = await dial(nameService);
  if (typeof stream === 'number') return undefined;
  stream.write(framed(query));
  for await (const reply of unframed(stream)) return reply;
  return undefined;
}
