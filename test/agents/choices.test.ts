import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testCache } from '../support/built-command.ts';
import { run, say } from '../support/scripted-model.ts';
import { apiKey, finish, newUser } from '../support/task.ts';

test.each([
  ['claude', ['--effort', 'huge'], /no effort .*"huge". Choose from: low, medium, high/],
  ['claude', ['--option', 'turbo=on'], /no option "turbo". Choose from: fast/],
  ['claude', ['--model', 'sonnet', '--option', 'fast=on'], /fast for sonnet called "on". Choose from: off/],
  ['claude', ['--model', 'claude-unknown-9'], /no model "claude-unknown-9". Choose from: .*opus/],
  ['claude', ['--model', 'claude-haiku-4-5', '--effort', 'max'], /no effort "max" for claude-haiku-4-5/],
  ['codex', ['--model', 'gpt-5.5', '--effort', 'ultra'], /"ultra". Choose from: low, medium, high, xhigh\./],
  ['opencode', ['--option', 'mode=fly'], /"fly". Choose from: build, plan/],
])('%s refuses %j', async (agent, flags, message) => {
  const user = await newUser([], { agent });
  const ended = await user.task(...flags, 'Anything');
  expect(ended.stderr).toMatch(message);
  expect([ended.code, user.model.requests, user.tasks()]).toEqual([1, [], []]);
});

test.each([
  ['claude', ['--model', 'fable', '--option', 'fast=on'], { speed: 'fast' }],
  ['claude', ['--model', 'claude-opus-5'], { model: 'claude-opus-5' }],
  ['codex', ['--option', 'Fast=ON'], { service_tier: 'priority' }],
])('%s passes on %j', async (agent, flags, body) => {
  const user = await newUser(finish(), { agent });
  const ended = await user.task(...flags, 'Anything');
  expect(ended.code, ended.output).toBe(0);
  expect(user.model.requests[0].body).toMatchObject(body);
});

test('a wrong model for a continued task leaves the task as it was', async () => {
  const user = await newUser(finish());
  const first = await user.task('Anything');
  const refused = await user.task('--continue', 'last', '--model', 'nonsense', 'More');
  expect([refused.code, refused.result, refused.events()]).toEqual([1, first.result, first.events()]);
  expect(refused.events('attempt_started')).toHaveLength(1);
});

test.each([
  ['claude', { models: ['qwen-local'] }, '/v1/messages?beta=true'],
  ['codex', { models: ['qwen-local'] }, '/v1/responses'],
  ['opencode', { provider: undefined }, '/v1/chat/completions'],
])("%s uses a local server's own model", async (agent, settings, path) => {
  const user = await newUser(finish(), { agent, agentConfig: { model: 'qwen-local', ...settings } });
  const ended = await user.task('Anything');
  expect(ended.code, ended.output).toBe(0);
  expect(user.model.requests[0]).toMatchObject({ path, body: { model: 'qwen-local' } });
  expect(ended.result.usage.outputTokens).toBeGreaterThanOrEqual(20);
});

test.each([
  ['openai', 'openai/gpt-5.5', '/v1/responses'],
  ['openrouter', undefined, '/v1/chat/completions'],
  ['deepseek', undefined, '/v1/chat/completions'],
])('OpenCode reaches %s through the gateway', async (provider, model, path) => {
  const user = await newUser(finish(), { agent: 'opencode', agentConfig: { provider, model } });
  const ended = await user.task('Anything');
  expect(ended.code, ended.output).toBe(0);
  expect(user.model.requests[0]).toMatchObject({ path, headers: { authorization: `Bearer ${apiKey}` } });
});

test("an agent given as a command speaks ACP, and gets only the gateway's placeholder", async () => {
  const agentConfig = {
    command: '/opt/own/bin/opencode acp',
    key_variable: 'ANTHROPIC_API_KEY',
    base_url_variable: 'ANTHROPIC_BASE_URL',
    model: 'claude-sonnet-5',
  };
  const user = await newUser([run('echo $ANTHROPIC_API_KEY > /data/output/out/key'), ...finish()], {
    agent: 'mine',
    agentConfig,
  });
  const binary = user.list(join(testCache, 'kit')).find((name) => name.startsWith('opencode-'));
  // OpenCode stands in for the user's agent. Its npm install at the start is ruled out, as it would leave this machine.
  const quiet = `mkdir -p ~/.config/opencode/node_modules; cd ~/.config/opencode; echo {} > package.json
    echo '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}' > package-lock.json
    export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_CONFIG_CONTENT='{"enabled_providers":["anthropic"],"autoupdate":false,"permission":"ask"}'`;
  const ended = await user.task(
    '--bind',
    `${join(testCache, 'kit', binary)}:/opt/own`,
    '--setup',
    quiet,
    '-o',
    'out',
    'Count the rows',
  );
  expect(ended.code, ended.output).toBe(0);
  expect(user.read('out/key')).toMatch(/^codeflower-placeholder-/);
  expect(user.model.requests[0].headers['x-api-key']).toBe(apiKey);
  expect(user.model.requests[0].text).toMatch(/Nobody will answer.*Count the rows/);
});

test.each([
  ['no settings', undefined, { verdicts: 0, hooked: false }],
  [
    'hooks of its own',
    { hooks: { PreToolUse: [{ hooks: [{ type: 'command', command: 'touch hooked' }] }] } },
    { verdicts: 2, hooked: true },
  ],
  ['hooks turned off', { disableAllHooks: true }, { verdicts: 0, hooked: false }],
])("Claude Code's goal is held in a repository with %s", async (_, settings, expected) => {
  const user = await newUser([run('sleep 0.5'), say('A stop.'), ...finish()]);
  user.write(settings ? 'repo/.claude/settings.json' : 'repo/file', JSON.stringify(settings ?? {}));
  const ended = await user.task('-c', 'repo', 'Mend the parser');
  expect([ended.code, ended.result.rounds, user.model.requests.length], ended.output).toEqual([0, 2, 4]);
  expect(user.model.requests[0].text).toContain('Mend the parser');
  expect({ verdicts: user.model.sideRequests.length, hooked: user.list('repo').includes('hooked') }).toEqual(expected);
});

// No agent of the kit answers so, and a line of shell stands in.
test.each([
  [{ protocolVersion: 2 }, /speaks version 2 of ACP/],
  [{ protocolVersion: 1, agentCapabilities: {} }, /no MCP server over HTTP.*mcp_servers.notes/],
])('an ACP agent that greets with %j is refused', async (result, message) => {
  const command = ['/bin/sh', '-c', `read -r _; echo '${JSON.stringify({ id: 1, result })}'; cat >/dev/null`];
  const user = await newUser([], {
    agent: 'mine',
    config: {
      agents: { mine: { command } },
      mcp_servers: { notes: { type: 'http', url: 'http://notes.invalid/mcp' } },
    },
  });
  const { code, stderr } = await user.task('Anything');
  expect([code, stderr, user.tasks()]).toEqual([1, expect.stringMatching(message), []]);
});
