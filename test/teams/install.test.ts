import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testCache } from '../support/built-command.ts';
import { finish, newUser } from '../support/task.ts';
import { teamWith } from './team-user.ts';

async function installer(steps = [], options = {}) {
  const user = await newUser(steps, options);
  user.write('team.json', JSON.stringify(teamWith()));
  return { ...user, team: (line: string, env = {}) => user.codeflower(['team', ...line.split(' ')], { env }) };
}

test('init writes a team that loads, also with a BOM, CRLF and a trailing comma, and overwrites nothing', async () => {
  const { team, write, read } = await installer();
  expect(await team('init')).toMatchObject({ code: 1, stderr: expect.stringContaining('team.json exists already') });
  await team('init --preset pipeline --out new.json');
  write(
    'saved.json',
    `\ufeff${read('new.json')
      .replace(/\}\n {2}\]/, '},\n]')
      .replaceAll('\n', '\r\n')}`,
  );
  expect(JSON.parse((await team('validate saved.json --json')).stdout)).toEqual(JSON.parse(read('new.json')));
  const { stdout } = await team('leader-prompt saved.json --goal Mend --state-dir there');
  expect(stdout).toMatch(/^Mend\n.*`pipeline-verifier`.*state init pipeline --state-dir there/s);
});

test("install spares the user's files, and uninstall brings them back", async () => {
  const { team, write, read, list, path } = await installer();
  write('.codex/agents/crew-ann.toml', 'mine');
  expect(await team('install team.json')).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') });
  expect((await team('install team.json --force')).stdout).toMatch(
    /^replaced .*crew-ann.toml\nadded .*crew-bob.toml\n$/,
  );
  write('.codex/agents/crew-bob.toml', 'changed');
  expect(await team('uninstall crew')).toMatchObject({ code: 1, stderr: expect.stringContaining('has changed') });
  expect([read('.codex/agents/crew-ann.toml'), read('.codex/agents/crew-bob.toml')]).toEqual(['mine', 'changed']);

  await team('install team.json --codex-home other');
  await team('skill install', { CODEX_HOME: path('other') });
  expect(list('other/agents')).toEqual(['crew-ann.toml', 'crew-bob.toml']);
  expect(read('other/skills/codeflower-team/SKILL.md')).toContain('leader-prompt');
  await team('uninstall crew --codex-home other');
  await team('skill uninstall --codex-home other');
  expect(existsSync(path('other'))).toBe(false);
});

test('a project holds one team for several agents', async () => {
  const { team, list, path } = await installer();
  expect((await team('install team.json --scope project')).stderr).toContain('trust');
  await team('install team.json --scope project --agent claude');
  await team('uninstall crew --scope project');
  expect([existsSync(path('.codex')), list('.claude/agents')]).toEqual([false, ['crew-ann.md', 'crew-bob.md']]);
});

test.each([
  ['claude', 'project', ['.claude']],
  ['codex', 'project', ['.codex', '.agents']],
  ['codex', 'user', ['.codex']],
  ['opencode', 'project', ['.opencode', '.agents']],
])('%s finds the members and the skill of the %s', async (agent, scope, folders) => {
  const { team, task, model, path } = await installer(finish(), { agent });
  for (const what of ['install team.json', 'skill install']) await team(`${what} --agent ${agent} --scope ${scope}`);
  // The test's home cannot be mounted, so its folders are copied to where the agent looks.
  const binds = folders.map((name) => `--bind=${path(name)}:/data/input/${name}`);
  const { code, output } = await task(
    'Look.',
    ...binds,
    '--setup',
    `cp -r /data/input/.[a-z]* ${scope === 'user' ? '~' : '.'}`,
  );
  expect(code, output).toBe(0);
  for (const text of ['crew-ann', 'The bob part', 'codeflower-team']) expect(model.requests[0].text).toContain(text);
});

test("doctor asks the user's Codex, and lists what is installed", async () => {
  const { team, write, task } = await installer(finish(), { agent: 'codex' });
  // A task puts the kit in place.
  await task('Look.');
  const kit = join(
    testCache,
    'kit',
    readdirSync(join(testCache, 'kit')).findLast((name) => name.startsWith('openai-codex')),
    'vendor',
  );
  const env = { PATH: join(kit, readdirSync(kit)[0], 'bin') };
  await team('install team.json');
  const healthy = await team('doctor', env);
  expect(healthy.code, healthy.output).toBe(0);
  expect(healthy.stdout).toMatch(
    /ok +agent +codex.*ok +features .*multi_agent is on.*ok +models +gpt.*user teams +crew\n/s,
  );
  write('.codex/config.toml', '[features]\nmulti_agent = false\n');
  write('.codex/agents/crew-ann.toml');
  const ailing = await team('doctor --state-dir team.json/below', env);
  expect(ailing).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/note +features .*multi_agent is off.*FAILED +boards.*changed: /s),
  });
  expect(await team('doctor', { PATH: '/none' })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('not on the PATH'),
  });
});
