import { all } from '../../report/browser/elements.ts';

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const date = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const relative = new Intl.RelativeTimeFormat('en');

setInterval(showTimes, 30_000);

/** In the reader's own time zone. */
export function showTimes(): void {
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
