import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, join } from 'node:path';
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

const linkLifetimeMs = 5 * 60_000;

/**
 * A link that signs in once. It is good for as long as `file` is there, which also leads a browser to it. So only
 * somebody who can write the server's folder can make one, and the link need never be on a command line.
 */
export function makeSignInLink(folder: ServerFolder, address: Address, route: string): { link: string; file: string } {
  for (const name of readdirSync(folder.links))
    if (!isFresh(join(folder.links, name))) rmSync(join(folder.links, name), { force: true });
  const code = randomBytes(24).toString('base64url');
  const link = `${originOf(address)}/#${route}?code=${code}`;
  const file = fileOf(folder, address, code);
  const page = `<!doctype html><title>codeflower</title><meta http-equiv="refresh" content="0;url=${link}"><a href="${link}">Open codeflower</a>\n`;
  writeFileSync(file, page, { flag: 'wx', mode: 0o600 });
  return { link, file };
}

/** Whether the code was good. It never is again. */
export function redeemCode(folder: ServerFolder, address: Address, code: string): boolean {
  const file = fileOf(folder, address, code);
  const isGood = isFresh(file);
  rmSync(file, { force: true });
  return isGood;
}

/** The name gives the code away to nobody, and ties it to one server. */
function fileOf({ links }: ServerFolder, { pid, port }: Address, code: string): string {
  return join(links, `${digestOf([pid, port, code])}.html`);
}

function isFresh(file: string): boolean {
  return Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < linkLifetimeMs;
}

/** The part of a link after "#": the project's name, and the folder's path in it. */
export function routeOf({ project, directory }: { project: string; directory: string }): string {
  return `/${keyOf(project)}${directory.slice(project.length).split('/').map(encodeURIComponent).join('/')}`;
}

/** Two projects can have the same name. */
export function keyOf(project: string): string {
  return `${basename(project).replace(/[^\w.-]/g, '_')}-${digestOf(project).slice(0, 6)}`;
}
