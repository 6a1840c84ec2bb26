import { chmodSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { builtCommand, testCache } from '../support/built-command.ts';
import { enginesFolder } from '../support/engines.ts';

const tools = join(enginesFolder, 'code-server/bin');
const settings = {
  'telemetry.telemetryLevel': 'off',
  'update.mode': 'none',
  'extensions.autoCheckUpdates': false,
  'remote.autoForwardPorts': false,
  'chat.disableAIFeatures': true,
  'workbench.startupEditor': 'none',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  // Only the rows in sight are in the page, and the usual panel is too low for a conversation.
  'workbench.panel.opensMaximized': 'always',
  // The terminal's text is then in the page.
  'terminal.integrated.gpuAcceleration': 'off',
};

/** Installs the .vsix into a code-server of `user`, and opens that in a Chromium that resolves no other host. */
export async function openEditor(user) {
  user.write('.local/share/code-server/User/settings.json', JSON.stringify(settings));
  const command = user.write('bin/codeflower', `#!/bin/sh\nexec '${process.execPath}' '${builtCommand}' "$@"\n`);
  chmodSync(command, 0o755);
  user.write('.local/share/code-server/Machine/settings.json', JSON.stringify({ 'codeflower.command': command }));
  const env = {
    HOME: user.home,
    TMPDIR: user.path('tmp'),
    PATH: `${tools}:/usr/bin:/bin`,
    CODEFLOWER_CACHE: testCache,
    EXTENSIONS_GALLERY: '{}',
  };
  const codeServer = execa({ cwd: user.home, env, extendEnv: false });
  const program = [`${tools}/code-server`, '--extensions-dir', user.path('extensions')];
  await codeServer`${program} --install-extension ${join(dirname(builtCommand), 'codeflower.vsix')}`;
  const flags = ['--auth=none', '--bind-addr=127.0.0.1:0', '--disable-telemetry', '--disable-update-check'];
  const server = codeServer({ detached: true, reject: false })`${program} ${flags} --disable-proxy`;
  onTestFinished(async () => {
    process.kill(-server.pid, 'SIGKILL');
    await server;
  });
  let log = '';
  server.stdout.on('data', (text) => {
    log += text;
  });
  await expect.poll(() => log, { timeout: 120_000 }).toMatch(/listening on http:\S+\//);

  const browser = await chromium.launch({
    executablePath: (await execa`which chromium`).stdout,
    args: ['--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1400, height: 1000 } });
  page.setDefaultTimeout(120_000);
  await page.goto(/listening on (http:\S+)/.exec(log)[1]);
  return { page, command };
}
