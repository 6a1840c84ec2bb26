import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { isLoopback } from '../guest/protocol/outward.ts';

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
