import type { Followed, View } from '../../terminal/attached.ts';
import { print, printJson } from '../../terminal/output.ts';
import { rawLines } from '../../terminal/raw-lines.ts';

export const rawView: View = {
  show(event, state) {
    const lines = rawLines(event, state);
    if (lines) print(lines);
  },
};

export async function viewOf(followed: Followed, outputMode = 'auto'): Promise<View> {
  if (outputMode === 'json') return { show: printJson };
  const isAttached =
    outputMode === 'attached' ||
    (outputMode === 'auto' && process.stdout.isTTY && (await import('../../terminal/presence.ts')).hasScreen());
  if (!isAttached) return rawView;
  return (await import('../../terminal/attached.ts')).attachedView(followed);
}
