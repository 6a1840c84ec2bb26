import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns';
import { once } from 'node:events';
import { connect, isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { type Destination, framed, unframed } from '../guest/protocol/outward.ts';

const patienceMs = 3_000;
const headerLength = 12;
const truncatedFlag = 0x02;
/** SERVFAIL, NOTIMP and REFUSED, after which a resolver tries its next server. */
const serverFaults = [2, 4, 5];

/** Answers a sandbox's DNS queries from the host's own name servers, which may be on its loopback. */
export async function serveNames(connection: Duplex): Promise<void> {
  for await (const query of unframed(connection)) {
    if (query.length < headerLength) break;
    connection.write(framed(await answer(query)));
  }
}

async function answer(query: Buffer): Promise<Buffer> {
  for (const server of nameServers()) {
    const reply = await ask(server, query).catch(() => undefined);
    if (reply && reply.length >= headerLength && !serverFaults.includes(reply.readUInt8(3) & 0x0f)) return reply;
  }
  const failure = Buffer.from(query);
  failure.writeUInt16BE((query.readUInt16BE(2) & 0x7900) | 0x8082, 2);
  return failure;
}

/** Read for each query, as a laptop changes networks during a task. */
function nameServers(): Destination[] {
  return new Resolver().getServers().map((server) => {
    const [, address = server, port = 53] = (isIP(server) ? null : /^\[?(.*?)\]?:(\d+)$/.exec(server)) ?? [];
    return { address, port: Number(port) };
  });
}

/** Over UDP first, since some servers have no TCP. */
async function ask({ address, port }: Destination, query: Buffer): Promise<Buffer | undefined> {
  const signal = AbortSignal.timeout(patienceMs);
  const socket = createSocket(address.includes(':') ? 'udp6' : 'udp4');
  try {
    socket.once('connect', () => socket.send(query)).connect(port, address);
    const [reply] = (await once(socket, 'message', { signal })) as [Buffer];
    if (!(reply.readUInt8(2) & truncatedFlag)) return reply;
  } finally {
    socket.close();
  }
  const stream = connect({ host: address, port, signal });
  stream.write(framed(query));
  for await (const reply of unframed(stream)) return reply;
  return undefined;
}
