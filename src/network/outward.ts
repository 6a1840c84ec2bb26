import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import ipaddr from 'ipaddr.js';
import * as z from 'zod/mini';
import {
  connectResults,
  type Destination,
  framed,
  isLoopback,
  isNameService,
  unframed,
} from '../guest/protocol/outward.ts';
import { joinStreams } from '../streams/join-streams.ts';
import { parseJson } from '../text/json.ts';
import { codeOf } from '../text/user-error.ts';
import type { Target } from './allowlist.ts';

/** A cloud hands out a machine's own credentials at a link-local address, or at one of a few others. */
const metadataService = /^(169\.254\.|fe80:|fd00:ec2:|fd20:ce:)|^(100\.100\.100\.200|168\.63\.129\.16)$/;
const lineLimit = 200;
/** A program's own keep-alives end at the guest, and a firewall would forget a connection during a long query. */
const keepAlive = { keepAlive: true, keepAliveInitialDelay: 60_000 };
const nameServerPatienceMs = 3_000;
const dnsHeaderLength = 12;
const truncatedFlag = 0x02;
/** SERVFAIL, NOTIMP and REFUSED, after which a resolver tries its next server. */
const serverFaults = [2, 4, 5];
const destinationSchema = z.object({
  address: z.string().check(z.refine((address) => isIP(address) !== 0)),
  port: z.int().check(z.gte(1), z.lte(65_535)),
});

/** Makes one connection for a sandbox on the open network: to another machine, or to one of `services` on this one. */
export async function carryOutward(connection: Duplex, services: Target[]): Promise<void> {
  const answer = (result: number): unknown => connection.write(Buffer.from([result]));
  try {
    const destination = destinationSchema.parse(parseJson(await firstLine(connection)));
    if (isNameService(destination)) {
      answer(connectResults.connected);
      await serveNames(connection);
      return void connection.end();
    }
    const host = await hostFor(destination, services);
    if (!host) throw new Error('the sandbox may not reach this machine');
    const socket = connect({ host, port: destination.port, allowHalfOpen: true, noDelay: true, ...keepAlive });
    const abandon = (): unknown => socket.destroy(new Error('the sandbox gave up'));
    connection.once('close', abandon);
    await once(socket, 'connect').finally(() => connection.off('close', abandon));
    answer(connectResults.connected);
    joinStreams(socket, connection);
  } catch (error) {
    answer(Object.entries(connectResults).find(([code]) => code === codeOf(error))?.[1] ?? connectResults.ECONNREFUSED);
    connection.resume().end();
  }
}

/** What to connect to for a destination. Undefined if that is this machine, and the user configured nothing there. */
export async function hostFor({ address, port }: Destination, services: Target[]): Promise<string | undefined> {
  if (!(await isOwnAddress(address))) return address;
  for (const { host } of services.filter((service) => service.port === port)) {
    const found = await lookup(host).catch(() => undefined);
    if (found && (await isOwnAddress(found.address))) return host;
  }
  return undefined;
}

/** The guest sends no more until it has the answer. */
function firstLine(connection: Duplex): Promise<string> {
  return new Promise((resolve) => {
    let line = '';
    const finish = (): void => {
      connection.off('data', take).off('end', finish).pause();
      resolve(line);
    };
    const take = (chunk: Buffer): void => {
      line += chunk.toString();
      if (line.endsWith('\n') || line.length > lineLimit) finish();
    };
    connection.on('data', take).on('end', finish);
  });
}

/** Whether an IP address leads to this machine. A service that listens on all addresses answers on each of them. */
async function isOwnAddress(given: string): Promise<boolean> {
  const address = shortest(given);
  if (isLoopback(address) || metadataService.test(address)) return true;
  const listed = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  return listed.some((own) => shortest(own.address) === address) || (await sourceFor(address)) === address;
}

function shortest(address: string): string {
  return ipaddr.process(address.replace(/%.*/, '')).toString();
}

/** Node lists no interface that has no link, such as an idle bridge. The route shows those too, and nothing is sent. */
async function sourceFor(address: string): Promise<string | undefined> {
  const socket = createSocket(address.includes(':') ? 'udp6' : 'udp4');
  try {
    socket.connect(9, address);
    await once(socket, 'connect');
    return shortest(socket.address().address);
  } catch {
    // There is no route to it.
    return undefined;
  } finally {
    socket.close();
  }
}

/** Answers a sandbox's DNS queries from the host's own name servers, which may be on its loopback. */
async function serveNames(connection: Duplex): Promise<void> {
  for await (const query of unframed(connection)) {
    if (query.length < dnsHeaderLength) break;
    connection.write(framed(await answerQuery(query)));
  }
}

async function answerQuery(query: Buffer): Promise<Buffer> {
  for (const server of nameServers()) {
    const reply = await ask(server, query).catch(() => undefined);
    if (reply && reply.length >= dnsHeaderLength && !serverFaults.includes(reply.readUInt8(3) & 0x0f)) return reply;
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
  const signal = AbortSignal.timeout(nameServerPatienceMs);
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
