import { followContents } from './contents.ts';
import { all, dataOf, element } from './elements.ts';
import { refreshWhileRunning } from './refresh.ts';
import { enliveTable } from './table.ts';
import { enliveTabs } from './tabs.ts';

document.documentElement.classList.add('scripts');
all('.data').forEach(enliveTable);
all('.tabs').forEach(enliveTabs);
for (const block of all('.frame')) block.querySelector('button')?.addEventListener('click', () => runFrame(block));
for (const time of all('time')) {
  time.textContent = new Date(time.getAttribute('datetime') ?? '').toLocaleString(undefined, {
    dateStyle: 'medium',
    timeStyle: 'short',
  });
}
addEventListener('beforeprint', () => {
  for (const image of document.images) image.loading = 'eager';
});
followContents();
refreshWhileRunning();

/** Without allow-same-origin it cannot see this page, and it inherits the policy that allows no network. */
function runFrame(block: HTMLElement): void {
  const frame = element('iframe', { title: block.dataset.title });
  frame.sandbox.add('allow-scripts');
  frame.srcdoc = dataOf(block);
  block.replaceWith(frame);
}
