import { chmodSync, mkdirSync, utimesSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { pathToFileURL } from 'node:url';
import type { Config } from '../config/config.ts';
import type { ProjectFlags } from '../config/project.ts';
import { startDetached } from '../runs/start-run.ts';
import { UserError } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import { openInBrowser } from './browser-program.ts';
import { routeTo } from './route-to.ts';
import { type Address, liveAddress, originOf, serverFolder } from './server-folder.ts';
import { makeSignInLink } from './sign-in-link.ts';

export interface OpenedPage {
  /** The stable link. */
  link: string;
  isOpened: boolean;
  /** What happened, or how to reach the page from another machine. Like the link, it holds no secret. */
  message: string;
}

/** The stable link to a task, run, batch or proposal, or to the list of all. It signs nobody in. */
export async function pageLink(id: string | undefined, config: Config, flags: ProjectFlags = {}): Promise<string> {
  return (await reach(id, config, flags)).link;
}

/** Opens the page in this machine's browser, signed in. */
export async function openPage(id: string | undefined, config: Config, flags: ProjectFlags = {}): Promise<OpenedPage> {
  const { link, address, signIn } = await reach(id, config, flags);
  if (await openInBrowser(() => pathToFileURL(signIn().file).href))
    return { link, isOpened: true, message: `Opened in your browser: ${link}` };
  const command = `codeflower open ${id === undefined ? '' : `${shellWord(id)} `}--link`;
  const message = `Page: ${link}\n${forwardingAdvice(address)}\nTo sign in, run this in a terminal here: ${command}`;
  return { link, isOpened: false, message };
}

/** Holds a link that signs in, so it is only for a person's terminal. */
export async function signInAdvice(id: string | undefined, config: Config, flags: ProjectFlags): Promise<string> {
  const { address, signIn } = await reach(id, config, flags);
  return `${forwardingAdvice(address)}\nThis link signs you in once, within 5 minutes:\n  ${signIn().link}`;
}

async function reach(id: string | undefined, config: Config, flags: ProjectFlags) {
  const route = routeTo(id, flags, config);
  const folder = serverFolder(config);
  mkdirSync(folder.links, { recursive: true, mode: 0o700 });
  chmodSync(folder.directory, 0o700);
  if (!liveAddress(folder))
    await startDetached({ id: 'The web server', log: folder.log }, ['web-server'], config, () => !!liveAddress(folder));
  const address = liveAddress(folder);
  if (!address) throw new UserError(`The web server ended at once. See why in ${folder.log}.`);
  // The server counts its idle time from here, so the link does not die at once.
  utimesSync(folder.address, new Date(), new Date());
  return { address, link: `${originOf(address)}/#${route}`, signIn: () => makeSignInLink(folder, address, route) };
}

function forwardingAdvice({ port }: Address): string {
  const forward = `127.0.0.1:${port}:127.0.0.1:${port}`;
  return `If your browser is on another machine, run this there first:\n  ssh -N -L ${forward} ${loginName()}${hostname()}`;
}

/** A user in a container may have no name. */
function loginName(): string {
  try {
    return `${userInfo().username}@`;
  } catch {
    return '';
  }
}
