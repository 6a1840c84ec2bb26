import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { eventSchema } from '../../src/schema/events.ts';
import { run, say } from '../support/scripted-model.ts';
import { finish, newUser, readEvents } from '../support/task.ts';

/** KILLS=100 is the full run. */
const count = Number(process.env.KILLS ?? 12);
const work = () => [run('echo a >> log'), say('A stop.'), run('echo b >> log'), ...finish()];
const flags = ['--check', 'true', '-o', 'out'];
const moments = fc.sample(fc.nat(1_000), { seed: 1, numRuns: count, unbiased: true });
/** How long an undisturbed task takes here, so that the kills fall all over it. */
const lengths = {};

async function lengthOf(agent) {
  const user = await newUser(work(), { agent });
  const events = (await user.task(...flags, 'Fit the curves')).events();
  return Date.parse(events.at(-1).at) - Date.parse(events[0].at);
}

test.for(moments.map((moment, index) => [['claude', 'codex', 'claude', 'codex', 'opencode'][index % 5], moment]))(
  '%s: SIGKILL at %i/1000 of the task, then --continue',
  async ([agent, moment]) => {
    lengths[agent] ??= await lengthOf(agent);
    const user = await newUser(work(), { agent });
    const first = user.start(['task', ...flags, 'Fit the curves']);
    await once(first.child.stdout, 'data');
    await sleep((moment / 1_000) * lengths[agent]);
    first.child.kill('SIGKILL');
    const { directory } = await first.ended;
    const before = readEvents(directory);

    user.model.steps = finish();
    const second = await user.task('--continue', directory);
    expect([second.code, second.result.outcome, second.result.checks.length], second.output).toEqual([0, 'done', 1]);
    const after = readEvents(directory).map((event) => eventSchema.parse(event));
    expect(after.slice(0, before.length)).toEqual(before);
    expect(second.result.rounds).toBe(after.filter(({ type }) => type === 'round_started').length);
    const heard = user.model.requests.at(-1).text;
    expect(heard).toContain('Fit the curves');
    for (const { text } of before.filter(({ type }) => type === 'said')) expect(heard).toContain(text);
    expect(readFileSync(second.result.report, 'utf8')).toContain('What was found.');
    expect([user.list('out'), user.leftovers()]).toEqual([['report.html'], []]);
  },
);
