import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { newUser } from '../support/task.ts';

const services = join(import.meta.dirname, '..', 'support', 'sign-in-services.mjs');
const withoutNetwork = ['bwrap', '--dev-bind', '/', '/', '--unshare-net', '--die-with-parent'];
const openai = { provider: 'openai', model: 'gpt-5.5' };
const chatGpt = {
  prompt: 'AB-12',
  inference: 'us.chatgpt.com/backend-api/codex/responses',
  headers: { 'chatgpt-account-id': 'account-1', 'x-openai-account-routing-override': 'us' },
};

async function userOf(agent, agentConfig = { api_key: null, base_url: null, ...(agent === 'opencode' && openai) }) {
  const user = await newUser([], { agent, agentConfig, launcher: [...withoutNetwork, process.execPath, services] });
  const requests = () =>
    user
      .read('requests.jsonl')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  return { ...user, requests };
}

test.each([
  {
    agent: 'claude',
    prompt: 'https://claude.ai/oauth/authorize',
    inference: 'api.anthropic.com/v1/messages',
    headers: { 'anthropic-beta': expect.stringContaining('oauth-') },
  },
  { agent: 'codex', ...chatGpt },
  { agent: 'opencode', ...chatGpt, body: /"instructions":"You are OpenCode/ },
])(
  "$agent's own sign-in gives a login that a task uses and renews",
  async ({ agent, prompt, inference, headers, body = /"model"/ }) => {
    const user = await userOf(agent);
    const file = `.codeflower/logins/${agent}.json`;
    const signedIn = await user.codeflower(['login', agent], { input: 'code#state\n' });
    expect(signedIn.code, signedIn.output).toBe(0);
    expect(signedIn.stdout).toContain(prompt);
    expect(statSync(user.path(file)).mode & 0o777).toBe(0o600);
    expect(user.list('.')).not.toContain(`.${agent}`);
    expect(user.leftovers()).toEqual([]);
    const { accessToken, expiresAt } = JSON.parse(user.read(file));
    expect(signedIn.output).not.toContain(accessToken);
    expect(expiresAt).toBeGreaterThan(Date.now());
    const signInRequests = user.requests();
    const exchange = signInRequests.find(({ body }) => /grant_type\W+authorization_code/.test(body));

    // The model's service refuses every token, so the task tries both and gives up.
    const task = await user.task('Work.');
    expect(task.code, task.output).toBe(3);
    const [first, refresh, second] = user.requests().slice(signInRequests.length);
    expect(first).toMatchObject({
      address: inference,
      headers: { ...headers, authorization: `Bearer ${accessToken}` },
    });
    expect(first.body).toMatch(body);
    expect(refresh.address).toBe(exchange.address);
    expect(JSON.parse(refresh.body)).toMatchObject({
      grant_type: 'refresh_token',
      refresh_token: 'made-up-refresh-token',
      client_id: /client_id\W+([\w-]+)/.exec(exchange.body)[1],
    });
    expect(second.headers.authorization).toBe(`Bearer ${JSON.parse(user.read(file)).accessToken}`);
    expect(second.headers.authorization).not.toBe(first.headers.authorization);

    expect((await user.codeflower(['logout', agent])).code).toBe(0);
    expect((await user.task('Work.')).stderr).toContain(`codeflower login ${agent}`);
  },
);

test('a failed sign-in keeps the old login', async () => {
  const user = await userOf('claude');
  user.write('.codeflower/logins/claude.json', 'the old one');
  const { code, output } = await user.codeflower(['login', 'claude'], { input: 'wrong-code#state\n' });
  expect(code, output).toBe(3);
  expect(user.read('.codeflower/logins/claude.json')).toBe('the old one');
});

test('a workspace whose region is not known gets no login', async () => {
  const user = await userOf('codex');
  const { code, stderr } = await user.codeflower(['login', 'codex'], { env: { ROUTING_IS_DOWN: '1' } });
  expect([code, stderr]).toEqual([3, expect.stringContaining('where your workspace is served')]);
  expect(user.list('.codeflower/logins')).toEqual([]);
});

test('a sign-in that is interrupted leaves nothing', async () => {
  const user = await userOf('claude');
  const running = user.start(['login', 'claude'], { env: { INTERRUPT_AT: 'oauth/token' }, input: 'code#state\n' });
  expect((await running.ended).code, running.stderr).toBe(130);
  expect([...user.list('.codeflower/logins'), ...user.leftovers()]).toEqual([]);
});

test('a sign-in for a project is kept there, and says when the config overrides it', async () => {
  const user = await userOf('codex', {});
  const { stdout } = await user.codeflower(['login', 'codex', '--project', 'lab']);
  expect(stdout).toContain('remove agents.codex.api_key');
  expect(statSync(user.path('codeflower/projects/lab')).mode & 0o777).toBe(0o700);
  expect(user.list('codeflower/projects/lab/logins')).toContain('codex.json');
  expect(existsSync(user.path('.codeflower/logins'))).toBe(false);
});

test('an agent with no sign-in is told to use a key', async () => {
  const user = await userOf('opencode', {});
  const { code, stderr } = await user.codeflower(['login', 'opencode']);
  expect(code).toBe(1);
  expect(stderr).toMatch(/agents.opencode.api_key_file.*provider to openai/);
});
