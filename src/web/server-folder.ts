import { existsSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod/mini';
import manifest from '../../package.json' with { type: 'json' };
import type { Config } from '../config/config.ts';
import { userPath } from '../paths/user-path.ts';
import { webSecrets } from '../sandbox/guards/guards.ts';
import { currentHolder } from '../store/lease.ts';
import { readRecord } from '../store/record.ts';
import { digestOf } from '../text/digest.ts';

export type ServerFolder = ReturnType<typeof serverFolder>;

const addressSchema = z.object({ pid: z.int(), port: z.int() });
export type Address = z.infer<typeof addressSchema>;

/** One for each loopback that shares this home, and for each config. It is never in a config folder, which a lab may share. */
export function serverFolder(config: Config) {
  const network = existsSync('/proc/self/ns/net') && readlinkSync('/proc/self/ns/net');
  const name = digestOf([hostname(), network, config.directory, manifest.version]);
  const directory = join(userPath(webSecrets), name);
  return {
    directory,
    lease: join(directory, 'lease'),
    address: join(directory, 'address.json'),
    links: join(directory, 'links'),
    log: join(directory, 'server.log'),
  };
}

/** By the lease, and never by asking the port: once the server has ended, anybody may be listening there. */
export function liveAddress(folder: ServerFolder): Address | undefined {
  const holder = currentHolder(folder.lease);
  const address = holder && readRecord(folder.address, addressSchema);
  return address?.pid === holder?.pid ? address : undefined;
}

/** Not "localhost", which a browser may try first on IPv6, where another user can have the same port. */
export function originOf({ port }: Address): string {
  return `http://127.0.0.1:${port}`;
}
