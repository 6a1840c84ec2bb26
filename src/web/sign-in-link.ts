import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { digestOf } from '../text/digest.ts';
import { type Address, originOf, type ServerFolder } from './server-folder.ts';

export const linkLifetimeMs = 5 * 60_000;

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
