import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { within } from '../streams/awake-timer.ts';
import { messageOf, UserError } from '../text/user-error.ts';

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
