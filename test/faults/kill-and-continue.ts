import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { eventSchema } from '../../src/schema/events.ts';
import { run, say } from '../support/scripted-model.ts';
import { finish, readEvents } from '../support/task.ts';

export const work = () => [run('echo a >> log'), say('A stop.'), run('echo b >> log'), ...finish()];
export const taskWords = ['--check', 'true', '-o', 'out', 'Fit the curves'];

/** Kills the supervisor of a task whose model does `work`. Its next attempt must end as done, with nothing lost. */
export async function killAndContinue(user, untilMoment, flags = []) {
  const first = user.start(['task', ...flags, ...taskWords]);
  await once(first.child.stdout, 'data');
  await untilMoment();
  first.child.kill('SIGKILL');
  const { directory, result } = await first.ended;
  const before = readEvents(directory);

  // A kill seldom falls inside a write, so these stand for one. The second is another process's, and must stay.
  const [left, others] = [first.child.pid, process.pid].map((pid) => join(directory, `.${pid}-cut.tmp`));
  const inOutput = user.path(`out/.${first.child.pid}-cut.tmp`);
  for (const file of result ? [others] : [left, others, inOutput]) writeFileSync(file, '');

  const continued = user.start(['task', '--continue', directory]);
  // The first attempt's last request may still be unread, and must not take one of the new steps.
  await Promise.race([once(continued.child.stdout, 'data'), continued.ended]);
  user.model.steps = finish();
  const second = await continued.ended;
  expect([second.code, second.result.outcome, second.result.checks.length], second.output).toEqual([0, 'done', 1]);
  const after = readEvents(directory).map((event) => eventSchema.parse(event));
  expect(after.slice(0, before.length)).toEqual(before);
  expect(second.result.rounds).toBe(after.filter(({ type }) => type === 'round_started').length);
  const heard = user.model.requests.at(-1).text;
  expect(heard).toContain('Fit the curves');
  for (const { text } of before.filter(({ type }) => type === 'said')) expect(heard).toContain(text);
  expect(readFileSync(second.result.report, 'utf8')).toContain('What was found.');
  expect([user.list('out'), user.leftovers()]).toEqual([['report.html'], []]);
  expect([left, others].filter(existsSync)).toEqual([others]);
  rmSync(others);
}
