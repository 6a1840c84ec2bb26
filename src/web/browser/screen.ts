import { Idiomorph } from 'idiomorph';
import { all, element } from '../../report/browser/elements.ts';
import type { ViewReply } from '../protocol.ts';
import { isField, isTyped, restoreDrafts } from './drafts.ts';
import { pathOf } from './route.ts';

const main = document.querySelector('main') as HTMLElement;
/** The revision or the preview that the person has had in front of them. */
let seenSubject: string | undefined;

/** Changes only what differs, so focus, selection, typed text and open parts all stay. */
export function showRegions({ title, regions }: ViewReply): void {
  document.title = `${title} · codeflower`;
  for (const old of [...main.children]) if (!regions.some(({ id }) => old.id === `region-${id}`)) old.remove();
  for (const [index, { id, html }] of regions.entries()) {
    const region = document.getElementById(`region-${id}`) ?? element('div', { id: `region-${id}` });
    if (!region.isConnected) main.insertBefore(region, main.children[index] ?? null);
    if (html !== undefined) void Idiomorph.morph(region, html, { morphStyle: 'innerHTML', callbacks });
  }
  restoreDrafts();
  showTimes();
  checkSubject();
}

/** Another part of the same thing keeps the top of the page, and with it the focus. */
export function leaveView(from: string | undefined, to: string): void {
  seenSubject = undefined;
  if (from !== undefined && pathOf(from) === pathOf(to)) return;
  main.replaceChildren();
  scrollTo(0, 0);
  if (from !== undefined) main.focus({ preventScroll: true });
}

export function acceptSubject(): void {
  seenSubject = undefined;
  checkSubject();
}

export function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

/** A button must not come to mean something else just before it is pressed. */
function checkSubject(): void {
  const subject = all('[data-subject]')[0]?.dataset.subject;
  seenSubject ??= subject;
  main.classList.toggle('outdated', subject !== undefined && subject !== seenSubject);
}

const callbacks = {
  beforeNodeMorphed: (old: Node): boolean => !(isField(old) && (isTyped(old) || old === document.activeElement)),
  beforeAttributeUpdated: (name: string): boolean => name !== 'open' && name !== 'aria-busy',
};

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const date = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const relative = new Intl.RelativeTimeFormat('en');

setInterval(showTimes, 30_000);

/** In the reader's own time zone. */
function showTimes(): void {
  for (const time of all('time')) {
    const moment = Date.parse(time.getAttribute('datetime') ?? '');
    if (Number.isNaN(moment)) continue;
    const text = time.className === 'ago' ? ago(moment) : (time.className === 'clock' ? clock : date).format(moment);
    if (time.textContent !== text) time.textContent = text;
  }
}

function ago(moment: number): string {
  const minutes = Math.floor((Date.now() - moment) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return relative.format(-minutes, 'minute');
  return minutes < 24 * 60 ? relative.format(-Math.floor(minutes / 60), 'hour') : date.format(moment);
}
