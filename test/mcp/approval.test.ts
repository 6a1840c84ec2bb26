import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newRunUser } from '../runs/run-user.ts';
import { openTerminal } from '../terminal/tmux.ts';
import { withWeb } from '../web/web-user.ts';
import { approve, begun, connect, question } from './host.ts';

test('declining, a stale revision and a forged approval start nothing', async () => {
  const user = await newRunUser();
  let person: () => unknown;
  const host = await connect(user, () => person());
  const { id, directory } = await host.call('propose_run', question());
  const answers = [
    [{ action: 'cancel' }, 'proposed'],
    [{ action: 'decline', content: { approve: true } }, 'declined'],
    [{ action: 'accept', content: { approve: false } }, 'declined'],
    [{ action: 'accept', content: { approve: 'true' } }, 'declined'],
    [{ action: 'accept' }, 'declined'],
  ];
  for (const [answer, state] of answers) {
    person = () => answer;
    expect(await host.call('start_run', { id, revision: 1 })).toMatchObject({ state });
  }
  expect(host.forms).toHaveLength(answers.length);

  // The person accepts the form of a revision that has been replaced meanwhile.
  person = () => host.call('propose_run', { id, ...question('Choose another.') }).then(approve);
  expect(await host.refusal('start_run', { id, revision: 1 })).toContain('revision 1 is void');
  expect((await user.codeflower('approve', id, '--revision', '1')).stderr).toContain('revision 1 is void');

  const formless = await connect(user);
  expect(await formless.refusal('start_run', { id, revision: 2, approve: true })).toContain('approve');
  expect((await user.start(['approve', id, '--revision', '2'], { input: 'start\n' }).ended).stderr).toContain(
    'in a terminal',
  );
  expect((await user.codeflower('approve', id, '--revision', '2', '--yes')).stderr).toContain('unknown option');
  const older = JSON.parse(readFileSync(`${directory}/decision.json`, 'utf8'));
  writeFileSync(`${directory}/decision.json`, JSON.stringify({ ...older, revision: 2, state: 'accepted' }));
  expect(await formless.call('start_run', { id, revision: 2 })).toMatchObject({
    state: 'proposed',
    approveCommand: `codeflower approve ${directory} --revision 2`,
  });
  expect(user.tasks()).toEqual([]);
});

test('what starts is what was shown', async () => {
  const user = await newRunUser();
  const host = await connect(user, approve);
  const config = user.read('.codeflower/config.yaml');
  const { id, directory } = await host.call('propose_run', question());
  user.write('private/file');
  appendFileSync(user.path('.codeflower/config.yaml'), 'binds: [~/private]\n');
  expect(await host.refusal('start_run', { id, revision: 1 })).toContain(`now: ${user.path('private')} at`);

  user.write('.codeflower/config.yaml', config);
  const formless = await connect(user);
  expect(await formless.call('get_run', { id })).toMatchObject({ state: 'accepted' });
  const file = `${directory}/proposal.json`;
  writeFileSync(file, readFileSync(file, 'utf8').replace('"setup": []', '"setup": ["echo more"]'));
  expect(await formless.call('start_run', { id, revision: 1 })).toMatchObject({ state: 'proposed' });
  expect(user.tasks()).toEqual([]);
});

test('a proposal shows every mount, variable and host, and can carry nothing for the host', async () => {
  const user = await newRunUser();
  const host = await connect(user, undefined, { cwd: user.home });
  user.write('data/cells.csv');
  const sandbox = { inputs: ['data'], env: { MODE: 'fast', PATH: null }, allow: ['example.org'] };
  const task = { prompt: 'Count.\nNetwork:\n\x1b[2Knone', agent: 'claude', code: ['app'], outputs: ['out'], sandbox };
  const { text, body } = await host.call('propose_run', { task });
  for (const line of [
    `${user.path('data')} at /data/input/data, read-only`,
    `${user.repository} at /data/code/app, writable`,
    `${user.path('out')} at /data/output/out, writable`,
    ...['MODE=fast', "PATH, with this machine's value", 'example.org', user.model.url],
  ])
    expect(body).toContain(line);
  expect(body.match(/^Network:/gm)).toHaveLength(1);
  expect(text).not.toContain('\x1b');
  expect(existsSync(user.path('out'))).toBe(false);
  for (const [more, named] of [
    [{ on_finish: 'date' }, 'on_finish'],
    [{ sandbox: { engine_args: ['--privileged'] } }, 'engine_args'],
    [{ slurm: { sbatch_args: ['--qos=long'] } }, 'sbatch_args'],
    [{ slurm: { partition: 'a --qos=long' } }, 'partition'],
    [{ code: ['.codeflower'] }, '.codeflower'],
    [{ clone: true }, 'which this conversation is for'],
  ])
    expect(await host.refusal('propose_run', { task: { ...task, ...more } })).toContain(named);
});

test('approving in two places starts one run, and withdraws a form that is still open', async () => {
  const user = await newRunUser();
  const pressed = new AbortController();
  const press = once(pressed.signal, 'abort');
  const eager = await connect(user, () => press.then(approve));
  const idle = await connect(user, (withdrawn) => once(withdrawn, 'abort').then(() => ({ action: 'cancel' })));
  const { id, approveCommand } = await eager.call('propose_run', question());
  const starts = [eager, idle].map((host) => host.call('start_run', { id, revision: 1 }));
  const terminal = openTerminal(user, { columns: 200 });
  terminal.enter(approveCommand);
  await terminal.sees(/Which colour\?.*Network:.*Type "start"/s);
  await expect.poll(() => eager.forms.length + idle.forms.length).toBe(2);
  terminal.enter('start');
  pressed.abort();
  const [{ runId }, second] = await Promise.all(starts);
  await terminal.sees(`has started as ${runId}`);
  expect(second.runId).toBe(runId);
  expect((await eager.call('start_run', { id, revision: 1 })).runId).toBe(runId);
  expect(user.tasks()).toHaveLength(1);
  expect((await user.status(runId)).attempt).toBe(1);
  expect(await eager.refusal('propose_run', { id, ...question('More.') })).toContain('has been started');
});

test('a host without forms gives a link, and sees the approval on the page', async () => {
  const user = withWeb(await newRunUser());
  const host = await connect(user);
  const { id, link } = await host.call('propose_run', question());
  expect(await host.call('open_task', { id })).toMatchObject({ link, isOpened: false });
  const { state, version } = await host.call('get_run', { id });
  expect(state).toBe('proposed');
  const { page } = await user.open([id]);
  expect(page.url()).toBe(link);
  await page.getByRole('button', { name: /^Start/ }).click();
  expect((await host.call('get_run', { id, after: version, waitSeconds: 25 })).version).not.toBe(version);
  const run = await host.follow(id, 'waiting_for_answer');
  expect((await host.call('start_run', { id, revision: 1 })).runId).toBe(run.id);
  expect(user.tasks()).toHaveLength(1);
});

test('a start that is killed half-way is finished by the next', async () => {
  const user = await newRunUser();
  const host = await connect(user, approve);
  const { id, directory } = await host.call('propose_run', question());
  const cut = host.call('start_run', { id, revision: 1 }).catch(() => undefined);
  await expect.poll(() => existsSync(`${directory}/start.json`), { interval: 1 }).toBe(true);
  process.kill(host.pid, 'SIGKILL');
  await cut;
  const next = await connect(user);
  const { runId } = await next.call('start_run', { id, revision: 1 });
  await next.follow(runId, 'waiting_for_answer');
  expect(begun(user)).toEqual([expect.stringContaining(runId)]);
  expect((await user.status(runId)).attempt).toBe(1);
});
