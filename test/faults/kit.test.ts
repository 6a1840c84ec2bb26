import { expect, test } from 'vitest';
import { npmSettings } from '../support/npm-settings.ts';
import { run, say } from '../support/scripted-model.ts';
import { newUser } from '../support/task.ts';

test('20 tasks that start at once on an empty cache install the kit once, and all finish', {
  timeout: 300_000,
}, async () => {
  // Any task may get any step, so each step can finish a task.
  const claimOnce = (request, response) => {
    user.model.steps.push(claimOnce);
    return (request.text.includes('Noted.') ? say('Finished.') : run('codeflower done ok'))(request, response);
  };
  const user = await newUser([claimOnce]);
  const env = { ...npmSettings, CODEFLOWER_CACHE: user.path('cache') };
  const all = await Promise.all(
    Array.from({ length: 20 }, () => user.codeflower(['task', '--skip-report', 'x'], { env })),
  );
  expect(all.filter(({ code }) => code !== 0).map(({ output }) => output)).toEqual([]);
  expect(all.filter(({ stdout }) => stdout.includes('Installed Claude Code'))).toHaveLength(1);
  expect(new Set(all.map(({ directory }) => directory)).size).toBe(20);
  expect(user.list('.').sort()).toEqual(['.codeflower', 'cache', 'codeflower', 'tmp']);
  expect(user.leftovers()).toEqual([]);
});

test('a version that does not exist is named, and pull writes only into the cache', async () => {
  const user = await newUser([], { agentConfig: { version: '0.0.999' } });
  const ended = await user.codeflower(['pull'], { env: npmSettings });
  expect([ended.code, ended.stderr]).toEqual([1, expect.stringMatching(/Claude Code 0.0.999 could not be installed/)]);
  expect(user.list('.').sort()).toEqual(['.codeflower', 'tmp']);
});
