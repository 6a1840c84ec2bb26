import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../src/schema/user-error.ts';
import { openInBrowser } from './browser.ts';
import { runLive } from './live.ts';
import { runScripted } from './scripted.ts';

const words = process.argv.slice(2);
const flags = words.filter((word) => word !== '--live');

try {
  const { status, output } = await (words.includes('--live') ? runLive(flags) : runScripted(flags));
  const report = join(output, 'report.html');
  if (status === 0 && existsSync(report)) await openInBrowser(report);
  process.exitCode = status;
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
