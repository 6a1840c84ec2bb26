import { appendFileSync, existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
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
