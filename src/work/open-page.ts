import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, utimesSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { pathToFileURL } from 'node:url';
import type { Config } from '../config/config.ts';
import { type ProjectFlags, rememberProject, searchScope } from '../config/project.ts';
import { projectsIn } from '../store/find-task.ts';
import { within } from '../streams/awake-timer.ts';
import { startDetached } from '../task/detach.ts';
import { messageOf, UserError } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import { locateWork } from './find.ts';
import { type Address, liveAddress, makeSignInLink, originOf, routeOf, serverFolder } from './page-address.ts';

interface OpenedPage {
  /** The stable link. */
  link: string;
  isOpened: boolean;
  /** What happened, or how to reach the page from another machine. Like the link, it has no secret. */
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

/** It has a link that signs in, so it is only for a person's terminal. */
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
    await startDetached({
      name: 'The web server',
      words: ['web-server'],
      config,
      log: folder.log,
      hasBegun: () => liveAddress(folder) !== undefined,
    });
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

/** Where the page shows what a person has named: a task, a run, a batch or a proposal. */
function routeTo(name: string | undefined, flags: ProjectFlags, config: Config): string {
  const scope = searchScope(flags, config);
  if (name === undefined) {
    const [project] = scope.project ? projectsIn(scope) : [];
    return project ? routeOf({ project, directory: project }) : '/';
  }
  const folder = locateWork(name, flags, config);
  // The page shows only the projects that it knows of.
  rememberProject(config, folder.project);
  return routeOf(folder);
}

/** Returns false where there is no display. `address` goes on a command line, where other users can read it. */
export async function openInBrowser(address: () => string): Promise<boolean> {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  const desktops = process.platform === 'darwin' ? 'open' : (DISPLAY || WAYLAND_DISPLAY) && 'xdg-open';
  // An editor's remote terminal sets a $BROWSER on the other machine, which cannot read a file of this one.
  const opener = !SSH_CONNECTION && (BROWSER || desktops);
  if (!opener) return false;
  await launch(opener, address()).catch((error: unknown) => {
    throw new UserError(`${opener} did not open it: ${messageOf(error)}. Set $BROWSER to a browser's program.`);
  });
  return true;
}

/** A browser that was not yet running stays, so only a quick failure is waited for. */
async function launch(opener: string, url: string): Promise<void> {
  const child = spawn(opener, [url], { stdio: 'ignore', detached: true });
  const [code] = (await within(1_000, once(child, 'exit'))) ?? [];
  child.unref();
  if (code) throw new Error(`exit status ${code}`);
}
