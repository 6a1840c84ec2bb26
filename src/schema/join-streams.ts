import type { Duplex } from 'node:stream';

/** Carries data both ways. Each direction ends by itself, as ssh and netcat expect, and a failure ends both. */
export function joinStreams(one: Duplex, other: Duplex): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    // What `from` sent before it closed may still be on its way.
    const close = (): unknown => (from.readableEnded ? to.end(() => to.destroy()) : to.destroy());
    from.on('error', () => undefined).on('close', close);
    if (from.destroyed) close();
    from.pipe(to);
  }
}
