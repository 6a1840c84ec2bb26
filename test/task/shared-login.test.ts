import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { askForSearch } from '../support/gateway-call.ts';
import { httpError, run, say } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

const general = '.codeflower/logins/codex.json';

/** Each refresh token works once, and a second use signs the user out. */
async function startTokenService() {
  const service = { url: '', generation: 0, calls: 0, isSignedOut: false, before: async () => undefined };
  const server = createServer(async (request, response) => {
    const { refresh_token } = await json(request);
    service.calls++;
    const status = await service.before();
    if (status) return response.writeHead(status).end();
    service.isSignedOut ||= refresh_token !== `refresh-token-${service.generation}`;
    if (service.isSignedOut) return response.writeHead(400).end(`{"error": "invalid_grant", "of": "${refresh_token}"}`);
    const next = ++service.generation;
    response.end(
      JSON.stringify({
        access_token: `access-token-${next}`,
        refresh_token: `refresh-token-${next}`,
        expires_in: 3600,
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  service.url = `http://127.0.0.1:${server.address().port}/token`;
  return service;
}

async function subscriber(steps, { lifeMs = -1, agentConfig = {} } = {}) {
  const tokens = await startTokenService();
  const user = await newUser(steps, { agent: 'codex', agentConfig: { api_key: null, base_url: null, ...agentConfig } });
  const login = {
    format: 1,
    accessToken: 'access-token-0',
    refreshToken: 'refresh-token-0',
    obtainedAt: Date.now() - 3_600_000,
    expiresAt: Date.now() + lifeMs,
    serviceUrl: `${user.model.url}/v1`,
    headers: {},
    tokenUrl: tokens.url,
    tokenFields: {},
  };
  user.write(general, JSON.stringify(login));
  const used = () => [...new Set(user.model.requests.map(({ headers }) => headers.authorization.slice(7)))];
  return { ...user, tokens, login, used };
}

test('32 tasks share one login that expires under them: one refresh, and no sign-out', async () => {
  const count = 32;
  const user = await subscriber([], { lifeMs: 3_600_000 });
  user.tokens.before = () => sleep(500);
  // Every task's first request is held, and then all learn at the same moment that the token has expired.
  const held = [];
  const step = async (request, response) => {
    if (request.headers.authorization !== 'Bearer access-token-1') {
      await new Promise((release) => {
        if (held.push(release) >= count) for (const each of held) each();
      });
      return httpError(401, { code: 'token_expired' })(request, response);
    }
    return (request.text.includes('All done.') ? say('Finished.') : finish()[0])(request, response);
  };
  user.model.steps.push(...Array(count * 4).fill(step));
  const tasks = await Promise.all(Array.from({ length: count }, () => user.task('Work.')));
  for (const { code, output } of tasks) expect(code, output).toBe(0);
  expect(held).toHaveLength(count);
  expect(user.tokens).toMatchObject({ calls: 1, isSignedOut: false });
  expect(JSON.parse(user.read(general)).refreshToken).toBe('refresh-token-1');
  expect(statSync(user.path(general)).mode & 0o777).toBe(0o600);
}, 240_000);

test('a login is renewed before it expires, and no token reaches the sandbox or the records', async () => {
  const search = 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline $(find /data ~/.codex -type f) > seen 2> /dev/null';
  const user = await subscriber([run(search), ...finish()], { lifeMs: 200_000 });
  const { code, output } = await user.task('--input', user.home, 'Work.');
  expect(code, output).toBe(0);
  expect(user.used()).toEqual(['access-token-1']);
  const files = readdirSync(user.path('codeflower'), { recursive: true, withFileTypes: true });
  const texts = files.filter((file) => file.isFile()).map((file) => readFileSync(join(file.parentPath, file.name)));
  expect(texts.join()).toContain('OPENAI_API_KEY=codeflower-placeholder-');
  expect(/(access|refresh)-token-\d/.exec(texts.join() + output)?.[0]).toBeUndefined();
});

test('a token service that is down is waited for', async () => {
  const user = await subscriber(finish());
  user.tokens.before = async () => user.tokens.calls === 1 && 503;
  const { code, output } = await user.task('Work.');
  expect(code, output).toBe(0);
  expect(user.tokens).toMatchObject({ calls: 2, generation: 1 });
});

test('a login that cannot be renewed ends the task with the cure', async () => {
  const user = await subscriber(finish());
  user.tokens.isSignedOut = true;
  const { code, output, result } = await user.task('Work.');
  expect(code, output).toBe(3);
  expect(result.summary).toContain('codeflower login codex');
  expect(output).not.toContain('refresh-token-0');
});

test('after a 401 the login is refreshed once, and a second 401 ends the task within 10 s', async () => {
  const refusal = httpError(401, { code: 'token_revoked', message: 'Revoked.' });
  const user = await subscriber([run('true'), refusal, refusal, refusal], { lifeMs: 3_600_000 });
  const { code, output, result } = await user.task('Work.');
  expect(performance.now() - user.model.requests[1].time).toBeLessThan(10_000);
  expect([code, result.outcome], output).toEqual([3, 'not_signed_in']);
  expect(result.summary).toMatch(/Revoked.*codeflower login codex/s);
  expect([user.tokens.calls, user.model.requests.length]).toEqual([1, 3]);
});

test('a request that outlasts two tokens gets a third', async () => {
  const expired = httpError(401, { code: 'token_expired' });
  const user = await subscriber([expired, httpError(503, {}), expired, ...finish()], { lifeMs: 3_600_000 });
  const { code, output } = await user.task('Work.');
  expect(code, output).toBe(0);
  expect(user.used()).toEqual(['access-token-0', 'access-token-1', 'access-token-2']);
});

test('a sign-out reaches a task that is running', async () => {
  const user = await subscriber([], { lifeMs: 3_600_000 });
  user.model.steps.push(async (request, response) => {
    await user.codeflower(['logout', 'codex']);
    run('true')(request, response);
  });
  const { code, output } = await user.task('Work.');
  expect([code, user.model.requests.length], output).toEqual([3, 1]);
});

test("an isolated task's subscription is no way to the service's web tools", async () => {
  const user = await subscriber([run(askForSearch('/responses', 'OPENAI_API_KEY')), ...finish()]);
  const { code, output } = await user.task('--isolate-network', 'Work.');
  expect(code, output).toBe(0);
  expect(user.model.requests[1].text).toContain('so the gateway refuses the service');
});

test('a task that is stopped during a refresh still stores the new token', async () => {
  const user = await subscriber(finish());
  user.tokens.before = () => sleep(2_500);
  const running = user.start(['task', 'Work.']);
  await vi.waitUntil(() => user.tokens.calls === 1, 30_000);
  running.child.kill('SIGTERM');
  expect((await running.ended).code).toBe(130);
  expect(JSON.parse(user.read(general)).refreshToken).toBe('refresh-token-1');
});

test("a project's login wins over the general one, and that over an exported key", async () => {
  const user = await subscriber([...finish(), ...finish()], { lifeMs: 3_600_000 });
  user.write('codeflower/projects/lab/logins/codex.json', JSON.stringify({ ...user.login, accessToken: 'of-the-lab' }));
  const env = { OPENAI_API_KEY: 'sk-stray', OPENAI_BASE_URL: `${user.model.url}/stray` };
  const { stdout } = await user.codeflower(['task', '--project', 'lab', 'Work.'], { env });
  await user.codeflower(['task', 'Work.'], { env });
  expect(stdout).toContain('lab/logins/codex.json');
  expect(user.used()).toEqual(['of-the-lab', 'access-token-0']);
});

test("the config's key wins over a login, and its base_url never gets one", async () => {
  const user = await subscriber(finish());
  const configure = (settings) =>
    user.write('.codeflower/config.yaml', JSON.stringify({ engine: 'bubblewrap', agents: { codex: settings } }));
  const base_url = `${user.model.url}/v1`;
  configure({ base_url });
  expect((await user.task('--agent', 'codex', 'Work.')).code).toBe(3);
  configure({ base_url, api_key: 'sk-configured' });
  await user.task('--agent', 'codex', 'Work.');
  expect(user.used()).toEqual(['sk-configured']);
});
