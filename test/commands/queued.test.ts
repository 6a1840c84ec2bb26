import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

/** What `submit --max-jobs 2` leaves. */
function noteSubmission(task, attemptsBefore: number) {
  const { settings } = task.events('attempt_started')[0];
  const submission = { format: 1, jobs: ['7', '8'], attemptsBefore, settings, longestHoldMs: 0 };
  writeFileSync(`${task.directory}/submission.json`, JSON.stringify(submission));
}

test('a refused attempt does not bring back the "done" of a task that has more work queued', async () => {
  const user = await newUser(finish());
  const task = await user.task('One.');
  noteSubmission(task, 1);
  expect((await user.task('--continue', 'last', '--model', 'nonsense')).stderr).toContain('The task is as it was');
  expect(existsSync(`${task.directory}/result.json`)).toBe(false);
});

test('a chain with jobs to come has not ended just because Slurm does not answer', async () => {
  const user = await newUser([run('sleep 600')]);
  // With an empty configuration, squeue fails at once.
  const env = { SLURM_CONF: user.write('slurm.conf') };
  const { child, ended } = user.start(['task', 'One.'], { env: { ...env, SLURM_JOB_ID: '7' } });
  await expect.poll(() => user.model.requests.length, { timeout: 60_000 }).toBe(1);
  child.kill('SIGTERM');
  noteSubmission(await ended, 0);
  expect((await user.codeflower(['result', 'last'], { env })).stderr).toContain('its state is unknown');
  expect((await user.codeflower(['clean', '--yes', 'last'], { env })).stdout).toContain('stays: it has not ended');
});

test('a secret in the request of a task that has not begun is masked', async () => {
  const user = await newUser(finish());
  const env = { TOKEN: 'made-up-secret', SLURM_CONF: user.write('slurm.conf') };
  const task = await user.codeflower(['task', '--secret', 'TOKEN', 'Use made-up-secret.'], { env });
  noteSubmission(task, 0);
  for (const part of ['journal', 'status.json']) rmSync(`${task.directory}/${part}`, { recursive: true });
  expect((await user.codeflower(['list'], { env })).stdout).toContain('Use [secret].');
});
