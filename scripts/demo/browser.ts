import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';

export async function openInBrowser(file: string): Promise<void> {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const desktopOpener = process.platform === 'darwin' ? 'open' : (DISPLAY || WAYLAND_DISPLAY) && 'xdg-open';
  const opener = BROWSER || desktopOpener;
  const isOpening = opener && (await starts(opener, pathToFileURL(file).href));
  console.log(`${isOpening ? 'Opening the report' : 'Open the report in a browser'}: ${file}`);
}

function starts(program: string, address: string): Promise<boolean> {
  const child = spawn(program, [address], { stdio: 'ignore', detached: true });
  child.unref();
  return once(child, 'spawn').then(
    () => true,
    () => false,
  );
}
