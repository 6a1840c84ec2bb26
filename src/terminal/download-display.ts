import type { PrepareContext } from '../sandbox/engine.ts';
import { printable } from '../text/printable.ts';
import { hasScreen } from './keyboard.ts';
import { print } from './output.ts';

/** The lines of downloads and builds, and in a terminal their bars, for a command that runs no task. */
export async function downloadDisplay(): Promise<Pick<PrepareContext, 'progress' | 'measure'> & { close?(): void }> {
  if (!hasScreen()) return { progress: print };
  const [{ Bars }, { Screen }] = await Promise.all([import('./bars.ts'), import('./screen.ts')]);
  const bars = new Bars();
  const screen = new Screen(() => bars.rows());
  return { progress: (line) => screen.print(printable(line)), measure: bars.measure, close: screen.close };
}
