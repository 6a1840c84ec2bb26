import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseConfig } from '../../src/config/config.ts';
import { safeName } from '../../src/request/folders.ts';
import { parseDollars, parseDuration, parseMemory, parseTimeLimit, parseTokens } from '../../src/request/quantities.ts';
import { resolveEngine } from '../../src/request/settings.ts';
import { printable } from '../../src/text/printable.ts';
import { UserError } from '../../src/text/user-error.ts';
import { shellWord } from '../../src/text/wording.ts';

const seeded = { seed: 1, numRuns: 300 };

test.each(
  [
    [
      parseDuration,
      {
        '90m': 5_400_000,
        '7h30m': 27_000_000,
        '1.5h': 5_400_000,
        '45s': 45_000,
        '1H 5M': 3_900_000,
        '2d': 172_800_000,
      },
      ['90', '0s', '-1h', '1,5h', '30m1h', '5ms', 'h', '9999d'],
    ],
    [
      parseTimeLimit,
      { '8h': 28_800_000, '30:15': 1_815_000, '8:00:00': 28_800_000, '1-12:00:00': 129_600_000, '1-12': 129_600_000 },
      ['8', '1:2:3:4', '1-'],
    ],
    [
      parseMemory,
      { '32G': 2 ** 35, '512m': 2 ** 29, '1.5GB': 1.5 * 2 ** 30, '2 GiB': 2 ** 31 },
      ['32', '0G', 'G', '1,5G'],
    ],
    [parseTokens, { 2000: 2_000, '500k': 500_000, '1.5M': 1_500_000 }, ['1.000', '1,000', '0']],
    [parseDollars, { 20: 20, '$2.50': 2.5 }, ['2,50', '0', '€2']],
  ].map((row) => [row[0].name, ...row]),
)('%s', (_, parse, good, bad) => {
  for (const [text, value] of Object.entries(good)) expect(parse('--flag', text), text).toBe(value);
  for (const text of bad) expect(() => parse('--flag', text), text).toThrow(`--flag "${text}"`);
  const outcome = (text) => {
    try {
      return Number.isFinite(parse('--flag', text)) && parse('--flag', text) > 0;
    } catch (error) {
      return error instanceof UserError;
    }
  };
  fc.assert(fc.property(fc.string({ unit: fc.constantFrom(...'0123456789.:- dhmsGkB$') }), outcome), seeded);
});

test("a duration is the sum of its parts, in our form and in Slurm's", () => {
  const property = fc.property(fc.nat(300), fc.nat(23), fc.nat(59), fc.integer({ min: 1, max: 59 }), (d, h, m, s) => {
    const ms = (((d * 24 + h) * 60 + m) * 60 + s) * 1000;
    expect([parseDuration('', `${d}d${h}h${m}m${s}s`), parseTimeLimit('', `${d}-${h}:${m}:${s}`)]).toEqual([ms, ms]);
  });
  fc.assert(property, seeded);
});

test('any name becomes one safe path step, any text stays one shell word, and none drives a terminal', () => {
  const texts = fc
    .sample(fc.oneof(fc.string(), fc.string({ unit: 'binary' }), fc.string({ unit: 'binary-ascii' })), seeded)
    .map((text) => text.replaceAll('\0', ''));
  for (const text of texts) {
    expect(safeName(text)).toMatch(/^[\p{L}\p{N}][\p{L}\p{N}._-]*$/u);
    expect(printable(text)).not.toMatch(/(?![\n\t])\p{Cc}/u);
  }
  const printed = execFileSync('sh', { input: `printf '%s\\0' ${texts.map(shellWord).join(' ')}`, encoding: 'utf8' });
  expect(printed.split('\0').slice(0, -1)).toEqual(texts);
});

test('a config keeps values as written, and passes over empty keys and the sections of other commands', async () => {
  const text =
    'agent: Claude\nengine: Docker\nskills: ~/lab\nbinds:\ntunnel: {a: 1}\nstate_dir: /x\ncache_dir: /c\nagents:\n  claude:\n    version: 2.10\n    api_key: 007\n    options: {fast: on}\n  codex:\n';
  expect(await parseConfig(text, 'f')).toEqual({
    ...{ agent: 'claude', engine: 'docker', skills: ['~/lab'], cache_dir: '/c' },
    agents: { claude: { version: '2.10', api_key: '007', options: { fast: 'on' } }, codex: {} },
  });
  expect(await parseConfig('# nothing yet\n', 'f')).toEqual({});
});

test.each([
  ['egnine: docker', 'f: the file has the unknown key "egnine". Did you mean "engine"?'],
  ['agents: {claude: {apikey: x}}', 'f: agents.claude has the unknown key "apikey". Did you mean "api_key"?'],
  ['agents: {claude: {base_url: gpu07:8000}}', 'agents.claude.base_url must be an address'],
  ['mcp_servers: {lab: {args: [a]}}', 'mcp_servers.lab needs either command or url'],
  ['- a', 'must be a map'],
  ['agent: a\nagent: b', 'f, line 2'],
])('the config %j is refused', (text, message) => expect(parseConfig(text, 'f')).rejects.toThrow(message));

test("a config's syntax error does not quote the line, which may hold a key", async () => {
  const error = await parseConfig('agents:\n  claude:\n    api_key: "sk-secret\n', 'f').catch((thrown) => thrown);
  expect([error instanceof UserError, error.message.includes('sk-secret')]).toEqual([true, false]);
});

test.each([
  [{}, { engine: 'podman', image: 'a' }, undefined, { engine: 'podman', image: 'a' }],
  [{ imageTag: 't' }, { image: 'a' }, undefined, { engine: 'auto', imageTag: 't' }],
  [{ engine: 'bubblewrap' }, { image: 'a' }, undefined, { engine: 'bubblewrap' }],
  [{ image: 'b' }, {}, { engine: 'bubblewrap' }, { engine: 'auto', image: 'b' }],
  [{}, { engine: 'podman', image: 'a' }, { engine: 'docker', image: 'b' }, { engine: 'docker', image: 'b' }],
])('flags %j, config %j and last attempt %j choose the engine', (flags, config, last, chosen) => {
  expect(resolveEngine(flags, { directory: '/', ...config }, last)).toEqual(chosen);
});
