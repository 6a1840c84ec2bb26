import {
  appendFileSync,
  existsSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

const patience = { timeout: 60_000 };
const statusOf = async (user) => JSON.parse((await user.codeflower(['status', '--json'])).stdout);

test('status and logs follow a task, and one whose process died is interrupted', async () => {
  const user = await newUser([...finish(), run('sleep 600')]);
  const first = await user.task('Count\nthe cells.\x1b[2J');
  expect((await user.codeflower(['logs', 'last'])).stdout).toBe(first.stdout);
  const { usage, report } = first.result;
  expect(await statusOf(user)).toMatchObject({ title: 'Count the cells.\x1b[2J', outcome: 'done', usage, report });

  // A refused attempt changes nothing.
  expect((await user.task('--continue', 'last', '--effort', 'none-such')).code).toBe(1);
  expect(await statusOf(user)).toMatchObject({ outcome: 'done', attempt: 1 });

  const { child, ended } = user.start(['task', '--continue', 'last', 'More.']);
  await expect.poll(async () => (await statusOf(user)).lastStep, patience).toContain('sleep 600');
  const following = user.start(['logs', '--follow', 'last']);
  const { stdout } = await user.codeflower(['status']);
  expect(stdout).toMatch(/Running on .*: working, round 1 of 3/);
  expect(stdout).not.toContain('\x1b');
  await expect.poll(() => following.stdout, patience).toContain('sleep 600');
  child.kill('SIGKILL');
  await ended;
  expect((await following.ended).stderr).toContain('Not done: interrupted');
  const status = await statusOf(user);
  expect(status).toMatchObject({ state: 'ended', outcome: 'interrupted', attempt: 2, rounds: 2 });

  rmSync(join(first.directory, 'status.json'));
  expect(await statusOf(user)).toEqual(status);
  const all = await user.codeflower(['logs', '--all', '--json', 'last']);
  expect(
    all.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(first.events());
});

test('a supervisor that is stopped, as by a sleep of the machine, is not taken for dead', async () => {
  const user = await newUser();
  const asked = new Promise((resolve) => user.model.steps.push((...exchange) => resolve(exchange)));
  const { child, ended } = user.start(['task', 'Work.']);
  const exchange = await asked;
  child.kill('SIGSTOP');
  try {
    await expect.poll(() => readFileSync(`/proc/${child.pid}/stat`, 'utf8')).toContain(') T ');
    // The lease is as an hour without a heartbeat would leave it.
    utimesSync(join(user.tasks()[0], 'lease/1'), new Date(), new Date(Date.now() - 3_600_000));
    const said = async (...words: string[]) => (await user.codeflower(words)).output;
    expect(await said('wait', '--timeout', '0.3s', 'last')).toContain('Its state is running');
    expect(await statusOf(user)).toMatchObject({ state: 'running' });
    expect(JSON.parse(await said('list', '--json'))).toMatchObject([{ state: 'running' }]);
    expect(await said('task', '--continue', 'last')).toContain(`as process ${child.pid}`);
    expect(await said('clean', '--yes', '--unfinished', 'last')).toContain('stays: it has not ended');
  } finally {
    child.kill('SIGCONT');
  }
  const [claim, last] = finish();
  user.model.steps.push(last);
  claim(...exchange);
  expect([(await user.codeflower(['wait', 'last'])).code, (await ended).code]).toEqual([0, 0]);
});

test('logs and --continue both pass over an event of an unknown type, and both name damage', async () => {
  const user = await newUser([...finish(), ...finish()]);
  const journal = join((await user.task('Work.')).directory, 'journal/0001.jsonl');
  const [first, ...rest] = readFileSync(journal, 'utf8').split('\n');
  const withSecondLine = async (line: string) => {
    writeFileSync(journal, [first, line, ...rest].join('\n'));
    return [await user.codeflower(['logs', '--all', 'last']), await user.task('--continue', 'last', 'More.')];
  };
  const at = new Date().toISOString();
  expect(await withSecondLine(JSON.stringify({ type: 'of_a_later_version', at }))).toMatchObject([
    { code: 0, stdout: expect.stringContaining('All done.') },
    { code: 0 },
  ]);
  const refusal = { code: 1, stderr: expect.stringContaining(`${journal} is damaged at line 2`) };
  expect(await withSecondLine(JSON.stringify({ type: 'tokens', at }))).toMatchObject([refusal, refusal]);
});

test('status and logs read only the end of a journal', async () => {
  const user = await newUser(finish());
  const { directory } = await user.task('Work.');
  const [journal, snapshot] = [join(directory, 'journal/0001.jsonl'), join(directory, 'status.json')];
  expect(JSON.parse(readFileSync(snapshot, 'utf8')).bytes).toBe(statSync(journal).size);

  // A hole takes no room, and is one line too long for any reader to get through.
  const bytes = 8 * 2 ** 30;
  truncateSync(journal, bytes - 1);
  const said = (text: string) => `${JSON.stringify({ type: 'said', at: new Date().toISOString(), text })}\n`;
  appendFileSync(journal, `\n${said('one')}${said('two')}${said('three')}{"type":"sa`);
  writeFileSync(snapshot, JSON.stringify({ ...JSON.parse(readFileSync(snapshot, 'utf8')), bytes }));
  expect((await statusOf(user)).lastStep).toBe('three');
  expect((await user.codeflower(['logs', '--tail', '2', 'last'])).stdout).toBe('  two\n  three\n');
});

test("the sandbox gets a job's GPUs and its local disk, and only a requeue continues its task", async () => {
  const look = run('(codeflower status; echo "visible $CUDA_VISIBLE_DEVICES") > /data/output/out/seen');
  const user = await newUser([look, ...finish(), ...finish()]);
  const job = user.write('job.ad', 'ClusterId = 8\nProcId = 0\nJobCurrentStartDate = 1000\n');
  const env = {
    _CONDOR_JOB_AD: job,
    _CONDOR_SCRATCH_DIR: user.path('tmp'),
    TMPDIR: '/none',
    CUDA_VISIBLE_DEVICES: '1,3',
  };
  const again = () => user.codeflower(['task', '-o', 'out', 'Work.'], { env });
  expect((await again()).stdout).toContain('Job: HTCondor 8.0, with 2 GPUs, an unknown time limit');
  expect(user.read('out/seen')).toMatch(/GPUs: 2 GPUs.*visible 1,3/s);
  expect((await again()).code).toBe(0);
  user.write('job.ad', 'ClusterId = 8\nProcId = 0\nJobCurrentStartDate = 2000\n');
  expect(await again()).toMatchObject({ code: 0, stderr: expect.stringContaining('has done the task') });
  expect(user.tasks().filter((directory) => existsSync(join(directory, 'result.json')))).toHaveLength(2);
});
