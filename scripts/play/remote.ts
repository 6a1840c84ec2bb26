// How a short command reaches the service that runs in the background.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import * as z from 'zod/mini';
import { messageOf, UserError } from '../../src/text/user-error.ts';

const orderSchema = z.object({ line: z.string(), waitMs: z.number() });
export type Order = z.infer<typeof orderSchema>;

/** The address has a secret in it, since whoever can reply can run commands in the player's tasks. */
export async function listenForOrders(folder: string, obey: (order: Order) => Promise<string>): Promise<() => void> {
  const path = `/${randomUUID()}`;
  const server = createServer(async (request, response) => {
    response.setHeader('connection', 'close');
    if (request.url !== path) return response.writeHead(404).end();
    if (request.method === 'HEAD') return response.end();
    try {
      return response.end(await obey(orderSchema.parse(await json(request))));
    } catch (error) {
      return response.writeHead(400).end(messageOf(error));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  writeFileSync(addressFile(folder), `http://127.0.0.1:${port}${path}`, { mode: 0o600 });
  return () => {
    rmSync(addressFile(folder), { force: true });
    server.close();
  };
}

export async function sendOrder(folder: string, order: Order): Promise<string> {
  const response = await call(folder, { method: 'POST', body: JSON.stringify(order) });
  if (!response || response.status === 404)
    throw new UserError(
      `No model is played in ${folder}. Start one with "npm run play -- start", or give its --folder.`,
    );
  if (!response.ok) throw new UserError(await response.text());
  return response.text();
}

export async function isPlayed(folder: string): Promise<boolean> {
  return (await call(folder, { method: 'HEAD' }))?.ok ?? false;
}

async function call(folder: string, init: RequestInit): Promise<Response | undefined> {
  if (!existsSync(addressFile(folder))) return undefined;
  return fetch(readFileSync(addressFile(folder), 'utf8'), init).catch(() => undefined);
}

function addressFile(folder: string): string {
  return join(folder, 'address');
}
