import { afterEach, expect, test, vi } from 'vitest';
import { resolveEngine, resolveSettings } from '../../src/request/settings.ts';

afterEach(() => vi.unstubAllEnvs());

const config = { directory: '/config', engine: 'podman', image: 'from-config' };
const variables = { CODEFLOWER_ENGINE: 'docker', CODEFLOWER_IMAGE: 'from-variable' };
const last = { engine: 'apptainer', image: 'from-last' };

test.each([
  ['the config', {}, {}, undefined, { engine: 'podman', image: 'from-config' }],
  ['a variable', {}, variables, undefined, { engine: 'docker', image: 'from-variable' }],
  ['a variable for the tag', {}, { CODEFLOWER_IMAGE_TAG: '0.2' }, undefined, { engine: 'podman', imageTag: '0.2' }],
  ['a flag', { engine: 'podman', image: 'given' }, variables, undefined, { engine: 'podman', image: 'given' }],
  ['a flag for the tag', { imageTag: 'latest' }, variables, undefined, { engine: 'docker', imageTag: 'latest' }],
  ['the last attempt', {}, variables, last, last],
  ['a flag on --continue', { engine: 'docker', image: 'given' }, {}, last, { engine: 'docker', image: 'given' }],
])('engine and image come from %s', (_, flags, environment, before, expected) => {
  for (const name of ['CODEFLOWER_ENGINE', 'CODEFLOWER_IMAGE', 'CODEFLOWER_IMAGE_TAG'])
    vi.stubEnv(name, environment[name]);
  expect(resolveEngine(flags, config, before)).toEqual(expected);
});

test('a continued task keeps its rounds and options unless a flag replaces them, and gets its own time', async () => {
  const flags = { maxRounds: 7, timeout: 60_000, timeLimit: 90_000, option: { fast: 'on', mode: 'plan' } };
  const first = await resolveSettings(flags, config, 'claude');
  expect(await resolveSettings({ option: { fast: 'off' } }, config, 'claude', first)).toMatchObject({
    maxRounds: 7,
    timeoutMs: undefined,
    timeLimitMs: undefined,
    options: { fast: 'off', mode: 'plan' },
  });
  expect((await resolveSettings({ maxRounds: 1 }, config, 'claude', first)).maxRounds).toBe(1);
});
