import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { messageOf } from '../../src/text/user-error.ts';
import { openInBrowser } from './browser.ts';
import { type Example, examples } from './examples.ts';
import { runLive } from './live.ts';
import { runScripted } from './scripted.ts';

const reader = new Command('npm run demo --')
  .helpOption(false)
  .allowUnknownOption()
  .allowExcessArguments()
  .option('--live')
  .addOption(new Option('--example <name>').choices([...examples.keys()]).default('penguins'))
  .parse();
const { live, example } = reader.opts<{ live?: boolean; example: string }>();

try {
  const { status, output } = await (live ? runLive : runScripted)(examples.get(example) as Example, reader.args);
  const report = join(output, 'report.html');
  if (status === 0 && existsSync(report)) await openInBrowser(report);
  process.exitCode = status;
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
