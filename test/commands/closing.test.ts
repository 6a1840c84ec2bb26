import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { leaseTask, taskFolder } from '../../src/store/task-folder.ts';
import { finish, newUser } from '../support/task.ts';

test('wait returns only when the supervisor has let go, so that the next command finds the task free', async () => {
  const user = await newUser(finish());
  const { directory } = await user.task('x');
  // As between the outcome's record and the supervisor's exit.
  const lease = leaseTask(taskFolder(directory));
  const waiting = user.codeflower(['wait', directory]);
  // The outcome is known, so a --timeout gives that.
  expect((await user.codeflower(['wait', directory, '--timeout', '2s'])).code).toBe(0);
  expect(await Promise.race([waiting, sleep(1_000, 'waits')])).toBe('waits');
  lease.release();
  expect((await waiting).code).toBe(0);
});
