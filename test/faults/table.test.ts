import { expect, test, vi } from 'vitest';
import { httpError } from '../support/scripted-model.ts';
import { agents, newUser } from '../support/task.ts';
import { agentFaults } from './agent-faults.ts';
import { playFault } from './play-fault.ts';
import { proofFaults } from './proof-faults.ts';
import { serviceFaults } from './service-faults.ts';
import { testClock } from './test-clock.ts';

// The agents share one file, so that the few real waits overlap with the others' work.
vi.setConfig({ maxConcurrency: 6, testTimeout: 300_000 });

const faults = [...serviceFaults, ...agentFaults, ...proofFaults];
const cases = [...faults.filter((row) => row.isLongest), ...faults.filter((row) => !row.isLongest)].flatMap((row) =>
  agents.map((agent) => [agent, row.name, row]),
);

test.concurrent.for(agents)('%s: a service that is never reached', async (agent, { onTestFinished }) => {
  const user = await newUser([], { agent, onFinished: onTestFinished });
  user.model.goAway();
  const clock = testClock(user);
  const running = user.start(['task', 'Fit the curves'], { env: clock.env });
  const [ended] = await Promise.all([running.ended, clock.skipWaits(running)]);
  expect([ended.code, ended.result?.outcome, user.leftovers()], ended.output).toEqual([1, 'failed', []]);
  expect(ended.stderr).toMatch(/never reached.*HTTPS_PROXY/);
  expect(Date.parse(ended.events('finished')[0].at) - Date.parse(ended.events('round_started')[0].at)).toBeLessThan(
    60_000,
  );
});

test.concurrent.for(cases)('%s: %s', async ([agent, , row], { onTestFinished }) => {
  const user = await newUser([], { agent, agentConfig: row.agentConfig?.[agent], onFinished: onTestFinished });
  // With a network of its own, the sandbox reaches the model through the guest, as on Docker.
  await playFault(row, { user, flags: ['--engine-arg=--unshare-net'], onTestFinished });
});

test.concurrent.for(agents)('%s: a 401 at the start', async (agent, { onTestFinished }) => {
  const user = await newUser([httpError(401, { type: 'authentication_error', message: 'No such key.' })], {
    agent,
    onFinished: onTestFinished,
  });
  const ended = await user.task('Fit the curves');
  expect([ended.code, ended.result.outcome, user.model.requests.length, user.leftovers()], ended.output).toEqual([
    3,
    'not_signed_in',
    1,
    [],
  ]);
});
