import { expect, test } from 'vitest';
import { outcomes } from '../../src/schema/outcome.ts';
import { httpError } from '../support/scripted-model.ts';
import { finish, newUser, readEvents } from '../support/task.ts';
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

/** Every fault on one agent. Each strikes after a first step, and by default costs no round and no conversation. */
export function faultSuite(agent) {
  test.concurrent.for([...serviceFaults, ...agentFaults, ...proofFaults])(
    `${agent}: $name`,
    { timeout: 240_000 },
    async (row, { onTestFinished }) => {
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
      expect(user.read(`${ended.directory.slice(user.home.length)}/report.html`)).toContain(
        outcomes[row.outcome].headline,
      );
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
    },
  );

  test.concurrent(`${agent}: a 401 at the start`, async ({ onTestFinished }) => {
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

  test.concurrent(`${agent}: a service that is never reached`, async ({ onTestFinished }) => {
    const user = await newUser([], { agent, onFinished: onTestFinished });
    user.model.goAway(600_000);
    const ended = await user.task('Fit the curves');
    expect([ended.code, ended.result.outcome, user.leftovers()], ended.output).toEqual([1, 'failed', []]);
    expect(ended.stderr).toMatch(/never reached.*HTTPS_PROXY/);
    expect(Date.parse(ended.events('finished')[0].at) - Date.parse(ended.events('round_started')[0].at)).toBeLessThan(
      60_000,
    );
  });
}
