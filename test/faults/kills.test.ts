import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { test } from 'vitest';
import { newUser } from '../support/task.ts';
import { killAndContinue, taskWords, work } from './kill-and-continue.ts';

/** KILLS=100 is the full run. */
const count = Number(process.env.KILLS ?? 12);
const moments = fc.sample(fc.nat(1_000), { seed: 1, numRuns: count, unbiased: true });
/** How long an undisturbed task takes here, so that the kills fall all over it. */
const lengths = {};

async function lengthOf(agent) {
  const user = await newUser(work(), { agent });
  const events = (await user.task(...taskWords)).events();
  return Date.parse(events.at(-1).at) - Date.parse(events[0].at);
}

test.for(moments.map((moment, index) => [['claude', 'codex', 'claude', 'codex', 'opencode'][index % 5], moment]))(
  '%s: SIGKILL at %i/1000 of the task, then --continue',
  async ([agent, moment]) => {
    lengths[agent] ??= await lengthOf(agent);
    const user = await newUser(work(), { agent });
    await killAndContinue(user, () => sleep((moment / 1_000) * lengths[agent]));
  },
);
