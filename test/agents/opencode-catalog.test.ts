import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { extractCatalog, leadingObject } from '../../src/agents/acp/opencode-catalog.ts';
import { npmSettings } from '../support/npm-settings.ts';
import { run } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

const providers = ['anthropic', 'deepseek', 'openai', 'openrouter'];

test('OpenCode knows the same of each model from the kit as from its whole list', { timeout: 300_000 }, async () => {
  const options = { options: { apiKey: 'made-up' } };
  const config = { enabled_providers: providers, provider: Object.fromEntries(providers.map((id) => [id, options])) };
  const list = `OPENCODE_CONFIG_CONTENT='${JSON.stringify(config)}' /kit/agent/bin/opencode models --verbose`;
  const compare = `cd /data/output/out; cp "$OPENCODE_MODELS_PATH" catalog; ${list} >short; OPENCODE_MODELS_PATH=/none ${list} >whole`;
  const user = await newUser([run(compare), ...finish()], { agent: 'opencode' });
  const env = { ...npmSettings, CODEFLOWER_CACHE: user.path('cache') };
  const { code, output } = await user.codeflower(['task', '-o', 'out', 'x'], { env });
  expect(code, output).toBe(0);
  expect(Object.keys(JSON.parse(user.read('out/catalog'))).sort()).toEqual(providers);
  for (const id of providers) expect(user.read('out/whole')).toContain(`"providerID": "${id}"`);
  expect(user.read('out/short')).toBe(user.read('out/whole'));
});

test('a program in which a provider is not found gets no catalog', async () => {
  const user = await newUser();
  user.write('bin/opencode', 'a={id:"openai",env:[]}');
  extractCatalog(user.home, providers, 'models.json');
  expect(existsSync(user.path('models.json'))).toBe(false);
});

test.each([
  ['{a:!0,"b-c":[!1,null,.5,1e6,-2],3:{}},next:1}', { a: true, 'b-c': [false, null, 0.5, 1e6, -2], 3: {} }],
  [String.raw`{a:"}\xe9\u2019\\x\"",b:'"\''}`, { a: '}é’\\x"', b: `"'` }],
  ['{a:run()}', undefined],
  ['{a:variable}', undefined],
  ['{a:{b:1}', undefined],
  ['', undefined],
])('%s is read as %j', (source, expected) => {
  expect(leadingObject(source)).toEqual(expected);
});
