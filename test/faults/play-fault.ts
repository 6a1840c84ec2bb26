import { expect } from 'vitest';
import { outcomes } from '../../src/schema/outcome.ts';
import { finish, readEvents } from '../support/task.ts';
import { memory, remember } from './scenes.ts';
import { testClock } from './test-clock.ts';

const exitCodes = {
  done: 0,
  impossible: 2,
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

/**
 * Runs one row of the table. Its fault strikes after a first step, and by default costs no round and no conversation.
 * In a row with `hasClock`, the supervisor and the times of the model's requests are on the test's clock.
 */
export async function playFault(row, { user, flags, onTestFinished }) {
  row.before?.({ user, onTestFinished });
  const clock = row.hasClock ? testClock(user) : undefined;
  const timed = (step) => (request, response) => step(Object.assign(request, { time: clock.now() }), response);
  const steps = [remember, ...row.steps(user, clock)];
  user.model.steps.push(...(clock ? steps.map(timed) : steps));
  user.running = user.start(['task', ...flags, '-o', 'out', ...(row.flags ?? []), 'Fit the curves'], {
    env: clock?.env,
  });
  await Promise.all([row.during?.({ user, clock }), clock?.skipWaits(user.running)]);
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
}
