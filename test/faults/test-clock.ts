import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readEvents } from '../support/task.ts';

/** A clock that stands still until the test moves it. A command that is started with `env` runs on it. */
export function testClock(user) {
  const file = user.path('clock');
  let time = Date.now();
  const advance = (ms) => {
    time += ms;
    writeFileSync(`${file}.new`, String(time));
    renameSync(`${file}.new`, file);
  };
  advance(0);
  return {
    env: {
      NODE_OPTIONS: `--require ${JSON.stringify(join(import.meta.dirname, 'clock-preload.cjs'))}`,
      TEST_CLOCK_FILE: file,
    },
    now: () => time,
    advance,
    /** Until the command ends, passes over each back-off and usage limit, and hurries while it waits for the agent's commands. */
    async skipWaits(running) {
      const hasEnded = () => running.child.exitCode !== null || running.child.signalCode !== null;
      const events = () => user.tasks().flatMap(readEvents);
      while (!hasEnded()) {
        const until = Date.parse(events().findLast((event) => event.type === 'wait' && event.until)?.until);
        // A request that is wrongly let out has this long to show itself.
        await sleep(200);
        if (hasEnded()) break;
        if (until > time) advance(until - time);
        // A minute is enough for any command to count as idle, and too little for the next turn to count as stalled.
        const last = events().at(-1);
        if (last?.cause === 'background' && time < Date.parse(last.at) + 60_000) advance(5_000);
      }
    },
  };
}
