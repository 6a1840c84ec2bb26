import { readdirSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { apiKey, finish } from '../support/task.ts';
import { demoUser } from './demo-user.ts';

test('--live uses an exported key, passes flags on, and gives the agent no script', async () => {
  const user = await demoUser(finish('From my own model.'));
  rmSync(user.path('.codeflower'), { recursive: true });
  const env = { ANTHROPIC_API_KEY: 'sk-made-up-own-key', ANTHROPIC_BASE_URL: user.model.url };
  const { code, output } = await user.codeflower(['--live', '--project', 'mine'], { env });

  expect(code, output).toBe(0);
  expect(output).not.toMatch(/scripted/);
  expect(user.model.requests[0].headers['x-api-key']).toBe(env.ANTHROPIC_API_KEY);
  expect(user.model.requests[0].text).toContain('Do penguins with longer bills');
  expect(readdirSync(user.path('codeflower/projects'))).toEqual(['mine']);
  expect(readdirSync(user.path('demo-results/run-1/results'))).toEqual(['report.html']);
  expect(user.read('demo-results/run-1/results/report.html')).toContain('From my own model.');
});

test("--live uses the agent and the key of the user's config", async () => {
  const user = await demoUser(finish(), { agent: 'codex' });
  const { code, output } = await user.codeflower(['--live']);

  expect(code, output).toBe(0);
  expect(user.model.requests[0]).toMatchObject({ api: 'responses', headers: { authorization: `Bearer ${apiKey}` } });
});

test('--live with no credential says how to give one', async () => {
  const user = await demoUser([], { agentConfig: { api_key: undefined } });
  const { code, stderr } = await user.codeflower(['--live']);

  expect(code).toBe(3);
  expect(stderr).toContain('export ANTHROPIC_API_KEY');
});
