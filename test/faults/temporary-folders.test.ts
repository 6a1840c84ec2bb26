import { chmodSync } from 'node:fs';
import { expect, test } from 'vitest';
import { finish, newUser } from '../support/task.ts';

test('the folder of a probe that a SIGKILL cut short goes with the next attempt', async () => {
  const user = await newUser(finish());
  // It holds the probe open for as long as the supervisor lives.
  const waits = `#!/bin/sh\ncase "$*" in *exec*) : > ${user.path('probing')} ;; esac\nwhile kill -0 $PPID; do sleep 0.05; done\n`;
  chmodSync(user.write('bin/apptainer', waits), 0o755);
  const first = user.start(['task', '--engine', 'apptainer', 'x'], {
    env: { PATH: `${user.path('bin')}:/usr/bin:/bin` },
  });
  await expect.poll(() => user.list('.')).toContain('probing');
  first.child.kill('SIGKILL');
  await first.ended;
  expect(user.leftovers()).toHaveLength(1);

  const second = await user.task('--continue', 'last', '--engine', 'bubblewrap');
  expect([second.code, user.leftovers()], second.output).toEqual([0, []]);
});
