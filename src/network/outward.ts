import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import ipaddr from 'ipaddr.js';
import * as z from 'zod/mini';
import { connectResults, type Destination, isLoopback, isNameService } from '../guest/protocol/outward.ts';
import { joinStreams } from '../streams/join-streams.ts';
import { parseJson } from '../text/json.ts';
import { codeOf } from '../text/user-error.ts';
import type { Target } from './allowlist.ts';
import { serveNames } from './name-service.ts';

const lineLimit = 200;
/** A program's own keep-alives end at the guest, and a firewall would forget a connection during a long query. */
const keepAlive = { keepAlive: true, keepAliveInitialDelay: 60_000 };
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
export async function isOwnAddress(given: string): Promise<boolean> {
  const address = shortest(given);
  if (isLoopback(address)) return true;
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
