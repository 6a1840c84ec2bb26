import { expect, test } from 'vitest';
import { finish, newUser } from '../support/task.ts';

test('list shows the tasks of all projects', async () => {
  const user = await newUser([...finish(), ...finish()]);
  const first = await user.task('Count the cells.');
  const second = await user.task('--state', 'elsewhere', 'Fit the model.');
  expect(JSON.parse((await user.codeflower(['list', '--json'])).stdout)).toMatchObject([
    { id: second.result.id, project: 'elsewhere', title: 'Fit the model.' },
    { directory: first.directory, project: 'default', state: 'ended', outcome: 'done', report: first.result.report },
  ]);
});
