import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { shellWord } from '../../src/text/wording.ts';
import { builtCommand } from '../../test/support/built-command.ts';
import { isOnPath } from '../demo/install-bubblewrap.ts';

/** Writes a config for the model at `url`, and a `codeflower` that uses it. Returns how to start a task. */
export function prepareFolder(folder: string, url: string): string {
  const [config, bin] = [join(folder, 'config'), join(folder, 'bin')];
  for (const path of [config, bin]) mkdirSync(path, { recursive: true });
  // A key in the config comes before a login and the environment, so neither is read.
  const api_key = 'made-up-key-for-the-played-model';
  const settings = {
    agent: 'claude',
    // It needs no image.
    engine: isOnPath('bwrap') ? 'bubblewrap' : 'auto',
    projects_dir: join(folder, 'projects'),
    agents: {
      claude: { api_key, base_url: url },
      codex: { api_key, base_url: `${url}/v1` },
      opencode: { api_key, base_url: `${url}/v1`, provider: 'anthropic', model: 'claude-sonnet-5' },
    },
  };
  writeFileSync(join(config, 'config.yaml'), stringify(settings));
  const command = join(bin, 'codeflower');
  const words = [process.execPath, builtCommand].map(shellWord).join(' ');
  writeFileSync(command, `#!/bin/sh\nCODEFLOWER_CONFIG=${shellWord(config)} exec ${words} "$@"\n`, { mode: 0o755 });
  return [
    `The model is played at ${url}. This codeflower uses it, with a made-up key, for claude, codex and opencode:`,
    `  ${shellWord(command)} task --detach --stall-timeout 12h --agent claude "Count the files in /usr"`,
  ].join('\n');
}
