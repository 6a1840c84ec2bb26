import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { execa } from 'execa';
import { chromium } from 'playwright-core';
import { afterAll, onTestFinished } from 'vitest';

const browser = await chromium.launch({ executablePath: (await execa`which chromium`).stdout });
afterAll(() => browser.close());

/** Opens a file in Chromium, and notes each request that leaves it and `origin`, each error and each dialog. */
export async function openPage(path, { origin = undefined, ...options } = {}) {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const address = pathToFileURL(path).href;
  const trouble = [];
  page.on(
    'request',
    (request) =>
      /^(data|blob):/.test(request.url()) ||
      request.url() === address ||
      new URL(request.url()).origin === origin ||
      trouble.push(request.url()),
  );
  page.on('console', (message) => message.type() === 'error' && trouble.push(message.text()));
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('dialog', (dialog) => trouble.push(`dialog ${dialog.message()}`) && dialog.dismiss());
  await page.goto(address);
  return { page, trouble };
}

export async function seriousFindings(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run()');
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`);
}
