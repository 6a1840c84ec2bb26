import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Parser } from 'htmlparser2';
import { expect, test } from 'vitest';
import { batchUser } from '../batch/batch-user.ts';
import { usageLimit } from '../faults/scenes.ts';
import { connect } from '../mcp/host.ts';
import { answer, newRunUser, pass } from '../runs/run-user.ts';
import { commandIn, costly } from '../support/going-on.ts';
import { finishRow } from '../support/row-model.ts';
import { httpError, reply, run, say } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';
import { execute, scriptTeam, startMember, teamWith } from '../teams/team-user.ts';
import { openTerminal } from '../terminal/tmux.ts';
import { withWeb } from '../web/web-user.ts';

const hang = () => undefined;
const refusal = reply({ text: 'No.', isRefusal: true });
const oneRound = ['--max-rounds', '1'];

/** Flags, and what the model does, for each way in which a task can end. */
const endings = [
  ['done', [], finish()],
  ['impossible', [], [run('codeflower impossible "No data."')]],
  ['refused', [], Array(5).fill(refusal)],
  ['out_of_rounds', oneRound, []],
  ['check_failed', [...oneRound, '--check', 'test -e /data/output/out/mended'], finish()],
  ['report_failed', oneRound, [run('codeflower done Early.'), say('Finished.')]],
  ['timed_out', ['--timeout', '4s'], Array(5).fill(hang)],
  ['not_signed_in', [], Array(5).fill(httpError(401, { type: 'authentication_error', message: 'invalid x-api-key' }))],
  ['usage_limit', ['--max-wait', '1s'], Array(5).fill(usageLimit(7_200))],
  ['failed', ['--retry-timeout', '1s'], Array(20).fill(httpError(500, { type: 'api_error', message: 'Down.' }))],
  ['out_of_budget', ['--max-tokens', '50k'], [costly]],
  ['out_of_budget', ['--max-cost', '0.1'], [costly]],
];

/** The text of a report's banner, a paragraph a line. */
function bannerOf(directory: string): string {
  const [html] = /<header.*?<\/header>/s.exec(readFileSync(join(directory, 'report.html'), 'utf8'));
  const parts: string[] = [];
  new Parser({ ontext: (text) => parts.push(text) }).end(html);
  return parts.join('');
}

async function expectToFinish(user, words: string[]) {
  user.model.steps.splice(0, Infinity, run('touch /data/output/out/mended'), ...finish('Gone on.'));
  const { result, output } = await user.codeflower(words);
  expect(result, output).toMatchObject({ outcome: 'done', summary: 'Gone on.' });
}

test.each(endings)('after %s %j, each view gives the same command, and it finishes the task', async (...row) => {
  const [outcome, flags, steps] = row;
  const user = await newUser(steps);
  const { result, stdout, output, directory } = await user.task('-o', 'out', ...flags, 'Work.');
  expect(result?.outcome, output).toBe(outcome);
  const said = async (...words: string[]) => (await user.codeflower(words)).output;
  const views = [await said('logs', 'last'), await said('resume', 'last')];
  if (outcome !== 'done') views.push(await said('status'), await said('result', 'last'), bannerOf(directory));
  await expectToFinish(user, commandIn(stdout));
  for (const view of views) expect(commandIn(view)).toEqual(commandIn(stdout));
});

test('a task that is killed with its budget spent goes on, with the config and the project that it had', async () => {
  const user = await newUser([run('sleep 600', { inputTokens: 60_000 }), hang]);
  renameSync(user.path('.codeflower'), user.path("lab's config"));
  const flags = ['--config', "lab's config", '--state', 'my state', '--max-tokens', '50k', '-o', 'out'];
  const running = user.start(['task', ...flags, 'Work.']);
  await expect.poll(() => running.stdout).toContain('budget');
  running.child.kill('SIGKILL');
  const { directory } = await running.ended;
  await expectToFinish(user, commandIn((await user.codeflower(['status', directory])).stdout));
});

test('the page and MCP give the command for a task that is out of budget', async () => {
  const user = await newUser([costly]);
  const { result } = await user.task('-o', 'out', '--max-tokens', '50k', 'Work.');
  const { page } = await withWeb(user).open([result.id]);
  const words = commandIn(await page.locator('#outcome').innerText());
  const host = await connect({ ...user, repository: user.home });
  expect(commandIn(await host.refusal('control_run', { id: result.id, action: 'resume' }))).toEqual(words);
  expect(commandIn((await host.call('get_run', { id: result.id })).text)).toEqual(words);
  await expectToFinish(user, words);
});

test('a team that is out of budget goes on with its members', async () => {
  const user = await newUser([costly]);
  user.write('team.json', JSON.stringify(teamWith()));
  user.write('code/file');
  const flags = ['--goal', 'Look.', '-c', 'code', '--max-tokens', '50k', ...execute];
  const { stdout } = await user.codeflower(['team', 'run', 'team.json', ...flags]);
  const leader = [];
  leader.push(startMember('ann', leader), startMember('bob', leader), ...finish());
  const { seen } = scriptTeam(user.model, { leader, ann: [say('ann has looked')], bob: [say('bob has looked')] });
  const { code, output } = await user.codeflower(commandIn(stdout));
  expect([code, seen.ann.length, seen.bob.length], output).toEqual([0, 1, 1]);
});

test.each([
  ['--max-tokens', '50k'],
  ['--max-total-cost', '0.1'],
])('a batch that has spent its %s says what to run it with', async (...limit) => {
  let step = costly;
  const user = await batchUser(['s1'], () => step);
  const { stdout, outcomes } = await user.batch(...limit);
  expect(outcomes).toEqual(['out_of_budget']);
  step = finishRow();
  const [, more = ''] = /To go on with what is not done, run the same command(?: with (.*))?\.$/m.exec(stdout);
  const again = await user.batch(...limit, ...more.split(' ').filter(Boolean));
  expect(again.outcomes, again.output).toEqual(['done']);
});

/** A run of a draft and its review, which has stopped at one of its limits. */
async function stoppedRun(limits: object, steps: unknown[]) {
  const user = await newRunUser();
  user.model.steps.push(...steps);
  renameSync(user.path('.codeflower'), user.path('lab'));
  const plan = user.plan({
    participants: { a: { agent: 'claude' } },
    limits,
    steps: [
      { kind: 'draft', by: 'a' },
      { kind: 'review', by: 'a' },
    ],
  });
  const ended = await user.codeflower('run', plan, '--config', user.path('lab'));
  expect(ended.code, ended.output).not.toBe(0);
  return { user, ...ended };
}

test.each([
  [{ calls: 1 }, answer('A plan.'), []],
  [{ tokens: 50_000 }, [costly], answer('A plan.')],
  [{ cost: 0.1 }, [costly], answer('A plan.')],
])('after the limit %o of a run, each view gives the same command, and it finishes the run', async (...row) => {
  const [limits, before, after] = row;
  const { user, stdout, directory } = await stoppedRun(limits, before);
  const said = async (verb: string) => (await user.codeflower(verb, directory)).output;
  const views = [await said('status'), await said('result'), await said('resume'), bannerOf(directory)];
  user.model.steps.splice(0, Infinity, ...after, ...answer(pass));
  await user.codeflower(...commandIn(stdout));
  const { code, output } = await user.codeflower('wait', directory);
  expect(code, output).toBe(0);
  for (const view of views) expect(commandIn(view)).toEqual(commandIn(stdout));
});

test('a run that is out of time gets more, and the page, MCP and its step say how', async () => {
  const { user, stdout, directory, result } = await stoppedRun({ time: '3s' }, Array(5).fill(hang));
  const { page } = await withWeb(user).open([result.id]);
  const words = commandIn(await page.locator('#outcome').innerText());
  expect([commandIn(stdout), await page.locator('#resume').count()]).toEqual([words, 0]);
  expect(commandIn((await (await connect(user)).call('get_run', { id: result.id })).text)).toEqual(words);
  const [step] = (await user.status(directory)).run.calls;
  expect((await user.codeflower('status', step.directory)).stdout).not.toContain('--continue');
  expect(commandIn((await user.codeflower('task', '--continue', step.directory)).stderr)).toEqual([
    'status',
    directory,
  ]);

  // Whether the rest fits in the new time depends on the machine. That the agent is set to work again does not.
  const calls = async () => (await user.status(directory)).run.callCount;
  expect((await user.codeflower(...words)).code).toBe(0);
  await expect.poll(calls).toBe(2);
  await user.codeflower('cancel', directory);
});

test('after a shell in its sandbox, a task that is out of budget goes on alone', async () => {
  const user = await newUser([costly]);
  await user.task('-o', 'out', '--max-tokens', '50k', 'Work.');
  const terminal = openTerminal(user);
  terminal.enter('codeflower shell --continue last');
  await terminal.sees(/Sandbox: .*[$#]\s*$/s);
  terminal.enter('exit');
  await terminal.sees('go on alone');
  await expectToFinish(user, commandIn(terminal.text('-J')));
});

test('resume goes on with a task that was cancelled, and with one that is given a higher limit', async () => {
  const user = await newUser([hang]);
  await user.codeflower(['task', '--detach', '-o', 'out', '--max-tokens', '50k', 'Work.']);
  await expect.poll(() => user.model.requests.length).toBeGreaterThan(0);
  await user.codeflower(['cancel', 'last']);
  const resumed = async (...flags: string[]) => {
    expect((await user.codeflower(['resume', 'last', ...flags])).output).toContain('goes on');
    return JSON.parse((await user.codeflower(['wait', 'last', '--json'])).stdout);
  };
  user.model.steps.splice(0, Infinity, costly);
  expect(await resumed()).toMatchObject({ outcome: 'out_of_budget', attempts: 2 });
  user.model.steps.splice(0, Infinity, ...finish());
  expect(await resumed('--max-tokens', '5M')).toMatchObject({ outcome: 'done', attempts: 3 });
});

test('--continue goes on with a run, and exits as it does', async () => {
  const { user, directory } = await stoppedRun({ tokens: 50_000 }, [costly]);
  user.model.steps.splice(0, Infinity, ...answer('A plan.'), ...answer(pass));
  const words = ['task', '--continue', directory, '--config', user.path('lab')];
  expect((await user.codeflower(...words)).stderr).toContain('has reached a limit');
  const { code, output } = await user.codeflower(...words, '--max-tokens', '5M');
  expect(code, output).toBe(0);
});
