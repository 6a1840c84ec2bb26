import { EventEmitter, once } from 'node:events';
import { existsSync, renameSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run, say } from '../support/scripted-model.ts';
import { finish, newUser, processesWith } from '../support/task.ts';
import { openEditor } from './editor.ts';

const markup = '<b>bold</b> [link](command:workbench.action.quit)';
const table = String.raw`printf '# Heights\n\nTall birds.\n\n| bird | cm |\n|---|---|\n| emu | 170 |\n| kiwi | 45 |\n'`;

test('the extension follows a task, shows its report, and continues it', { timeout: 600_000 }, async () => {
  const gate = new EventEmitter();
  const held = once(gate, 'open');
  const user = await newUser([
    run('codeflower impossible "No data."'),
    say('Sorry.'),
    run(`${table} > "$CODEFLOWER_REPORT/00.md"`),
    run(`echo '${markup}'`),
    async (...exchange) => {
      await held;
      return run('echo released')(...exchange);
    },
    ...finish('Measured.'),
    ...finish('Weighed too.'),
  ]);
  await user.task('--project', 'older', '--skip-report', 'Count the fish');
  const { page, command } = await openEditor(user);
  const row = (name) => page.getByRole('treeitem', { name });
  const editorSays = (text) => page.locator('.view-lines').getByText(text).first().waitFor();
  const press = async (name, action) => {
    await row(name).hover();
    await row(name).getByRole('button', { name: action }).click();
  };

  await page.getByRole('tab', { name: 'codeflower' }).click();
  await row('older').waitFor();
  await press('impossible: Count the fish', 'Show Report');
  await page.locator('.notification-toast').getByText('has no report').waitFor();

  const first = user.start(['task', 'Measure the birds']);
  await row('running: Measure the birds').click();
  await editorSays(markup);
  await expect.poll(() => existsSync(`${user.tasks()[0]}/report.html`)).toBe(true);
  await press('running: Measure the birds', 'Show Report');
  const report = page.frameLocator('iframe.webview').frameLocator('#active-frame');
  await report.getByText('Tall birds.', { exact: true }).waitFor();
  await report.locator('html.scripts').waitFor();
  gate.emit('open');
  const { directory, code, output } = await first.ended;
  expect(code, output).toBe(0);
  await report.getByText('Measured.').first().waitFor();

  await row('done: Measure the birds').click();
  await editorSays('Measured.');
  await press('done: Measure the birds', 'Continue with a Follow-up');
  const followUp = '--also weigh them; $(touch hit)';
  await page.locator('.quick-input-box input').fill(followUp);
  await page.keyboard.press('Enter');
  for (const text of ['Weighed too.', 'Attempt 2', 'Attempt 1']) await editorSays(text);
  await expect.poll(() => user.model.requests.at(-1).text, { timeout: 120_000 }).toContain(followUp);
  await expect
    .poll(async () => (await user.codeflower(['status', directory])).stdout, { timeout: 120_000 })
    .toContain('Done\n  Weighed too.');

  await press('done: Measure the birds', 'Continue in a Terminal');
  // Claude Code's own interface, with the task's conversation. It is at rest once the goal is cleared.
  const screen = () => page.locator('.xterm-rows').innerText();
  await expect.poll(screen, { timeout: 120_000 }).toMatch(/Finished\..*Goal\scleared/s);
  await row('running: Measure the birds').waitFor();
  await page.getByRole('button', { name: /^Kill/ }).first().click();
  await expect.poll(() => processesWith(user.home), { timeout: 120_000 }).toEqual([]);

  renameSync(command, `${command}.gone`);
  await page.getByText('was not found. Install codeflower').first().waitFor();
  await expect.poll(() => row('Measure the birds').count()).toBe(0);
});
