import { expect, test, vi } from 'vitest';
import { outcomes } from '../../src/schema/outcome.ts';
import { httpError } from '../support/scripted-model.ts';
import { agents, finish, newUser, readEvents } from '../support/task.ts';
import { agentFaults } from './agent-faults.ts';
import { proofFaults } from './proof-faults.ts';
import { memory, remember } from './scenes.ts';
import { serviceFaults } from './service-faults.ts';

const exitCodes = {
  done: 0,
  refused: 2,
  out_of_rounds: 2,
  check_failed: 2,
  out_of_time: 2,
  out_of_budget: 2,
  not_signed_in: 3,
  interrupted: 130,
  timed_out: 130,
  usage_limit: 1,
  failed: 1,
};

// Most of these wait. The agents share one file, so that their longest waits overlap with the others' work.
vi.setConfig({ maxConcurrency: 6, testTimeout: 300_000 });

const faults = [...serviceFaults, ...agentFaults, ...proofFaults];
const cases = [...faults.filter((row) => row.isLongest), ...faults.filter((row) => !row.isLongest)].flatMap((row) =>
  agents.map((agent) => [agent, row.name, row]),
);

test.concurrent.for(agents)('%s: a service that is never reached', async (agent, { onTestFinished }) => {
  const user = await newUser([], { agent, onFinished: onTestFinished });
  user.model.goAway();
  const ended = await user.task('Fit the curves');
  expect([ended.code, ended.result.outcome, user.leftovers()], ended.output).toEqual([1, 'failed', []]);
  expect(ended.stderr).toMatch(/never reached.*HTTPS_PROXY/);
  expect(Date.parse(ended.events('finished')[0].at) - Date.parse(ended.events('round_started')[0].at)).toBeLessThan(
    60_000,
  );
});

// Each fault strikes after a first step, and by default costs no round and no conversation.
test.concurrent.for(cases)('%s: %s', async ([agent, , row], { onTestFinished }) => {
  const user = await newUser([], { agent, agentConfig: row.agentConfig?.[agent], onFinished: onTestFinished });
  row.before?.({ user, onTestFinished });
  user.model.steps.push(remember, ...row.steps(user));
  // With a network of its own, the sandbox reaches the model through the guest, as on Docker.
  user.running = user.start([
    'task',
    '--engine-arg=--unshare-net',
    '-o',
    'out',
    ...(row.flags ?? []),
    'Fit the curves',
  ]);
  await row.during?.({ user });
  const ended = await user.running.ended;
  const conversations = () =>
    new Set(readEvents(ended.directory).flatMap((event) => (event.type === 'conversation' ? event.id : []))).size;

  expect({ ...ended.result, code: ended.code }, ended.output).toMatchObject({
    outcome: row.outcome,
    code: exitCodes[row.outcome],
    rounds: row.rounds ?? 1,
    summary: expect.stringMatching(row.summary ?? /./),
  });
  expect(conversations(), ended.output).toBe(row.conversations ?? 1);
  expect(user.model.requests.at(-1).text.includes(memory) || row.isCompacted === true, ended.output).toBe(
    !row.conversations,
  );
  if (row.requests) expect(user.model.requests, ended.output).toHaveLength(row.requests);
  expect(user.read(`${ended.directory.slice(user.home.length)}/report.html`)).toContain(outcomes[row.outcome].headline);
  await row.check?.({ ended, user });
  if (row.continues) {
    user.model.steps.push(...finish());
    const again = await user.task('--continue', ended.directory);
    expect([again.code, conversations(), user.model.requests.at(-1).text.includes(memory)], again.output).toEqual([
      0,
      1,
      true,
    ]);
  }
  expect(user.leftovers()).toEqual([]);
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
