import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { expect, test } from 'vitest';
import { mountCaselessDisk } from '../support/caseless-disk.ts';
import { run } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';
import { teamWith } from '../teams/team-user.ts';

/** Runs each command of the user's in a mount namespace of its own, after `setUp`. */
function after(setUp: string): string[] {
  return ['unshare', '--mount', 'sh', '-ec', `${setUp}; exec "$@"`, 'sh'];
}

/** A user whose `usb` is exFAT through FUSE. It ignores letter case, and gives each spelling an inode of its own. */
async function userWithUsbDisk(steps = []) {
  const user = await newUser(steps);
  mountCaselessDisk(user.path('usb'));
  user.write('usb/Me/.codeflower/config.yaml', user.read('.codeflower/config.yaml'));
  user.write('usb/Me/.ssh/id', 'PRIVATE');
  user.write('usb/Me/Données/cells', 'many cells');
  const codeflower = (...words: string[]) =>
    user.codeflower([...words, '--state', user.path('state')], { env: { HOME: user.path('usb/Me') } });
  return { ...user, codeflower };
}

test.each([
  [['-i', 'usb/me/.CODEFLOWER'], /codeflower's config/],
  [['-i', 'usb/ME/.codeflower/Config.YAML'], /codeflower's config/],
  [['-o', 'usb/Me/.codeflower/SKILLS/new'], /every task's skills/],
  [['-o', 'usb/repo/.GIT/hooks'], /own \.git/],
  [['-c', 'usb/repo'], /reach .*repo\/our-own-git-hooks by the name OUR-.*--clone/s],
  [['-i', 'usb/Me/Données', '-o', 'usb/me/DONNÉES'], /must stay read-only/],
  [['-c', 'usb/Me/données', '--check-script', 'usb/ME/Données/cells'], /is inside --code/],
])('on a disk that ignores case, %j is refused before any token is spent', async (words, message) => {
  const user = await userWithUsbDisk(finish());
  execFileSync('git', ['init', '--quiet', user.path('usb/repo')]);
  execFileSync('git', ['-C', user.path('usb/repo'), 'config', 'core.hooksPath', 'our-own-git-hooks']);
  const { code, output } = await user.codeflower('task', ...words, 'x');
  expect([code, output, user.model.requests.length]).toEqual([1, expect.stringMatching(message), 0]);
});

test.each(['usb/me', 'usb/Me'])('on a disk that ignores case, the home as %s shows no key', async (home) => {
  const look = 'cd /data/input/*; cat .ssh/id .SSH/id .sSh/id .CODEFLOWER/config.yaml */cells >/data/output/out/seen';
  const user = await userWithUsbDisk([run(`(${look})`), ...finish()]);
  const ended = await user.codeflower('task', '-i', home, '-o', 'out', 'x');
  expect(ended.code, ended.output).toBe(0);
  expect(user.read('out/seen')).toBe('many cells');
});

test('on a disk that ignores case, an input inside a writable folder is read-only in every spelling', async () => {
  const user = await userWithUsbDisk([run('touch /w/data/one /w/DATA/two /w/dAtA/three /w/made'), ...finish()]);
  user.write('usb/repo/data/a');
  const ended = await user.codeflower('task', '-i', 'usb/repo/data', '--bind', 'usb/repo/DATA/..:/w:rw', 'x');
  expect([ended.code, user.list('usb/repo'), user.list('usb/repo/data')], ended.output).toEqual([
    0,
    ['data', 'made'],
    ['a'],
  ]);
});

test('on a disk that ignores case, a repository works in a clone', async () => {
  const commit = 'git -c user.name=Test -c user.email=test@example.org commit --quiet --allow-empty -m';
  const user = await userWithUsbDisk([run(`cd /data/code/*; ${commit} Second`), ...finish()]);
  const inRepository = (line: string) => execFileSync('sh', ['-ec', line], { cwd: user.path('usb/repo') }).toString();
  user.write('usb/repo/a');
  inRepository(`git init --quiet; git add a; ${commit} First`);
  const ended = await user.codeflower('task', '-c', 'usb/REPO', '--clone', 'x');
  expect([ended.code, inRepository('git log --branches --format=%s')], ended.output).toEqual([
    0,
    expect.stringContaining('Second'),
  ]);
});

test('on a disk that ignores case, folders with nothing to hide work in any spelling', async () => {
  const user = await userWithUsbDisk([run('cat /data/input/*/cells >/data/output/Out/seen'), ...finish()]);
  const ended = await user.codeflower('task', '-i', 'usb/ME/données', '-o', 'usb/Out', 'x');
  expect([ended.code, user.read('usb/out/seen')], ended.output).toEqual([0, 'many cells']);
});

test('rows of a batch share an output folder if the disk does not tell their names apart, and only then', async () => {
  const user = await userWithUsbDisk();
  const words = ['batch', '--dry-run', user.write('genes.csv', 'gene\nTp53\nTP53\n')];
  const prompt = ['--prompt', user.write('task.md', 'Study {{gene}}.')];
  expect((await user.codeflower(...words, ...prompt, '-o', 'usb/{{gene}}')).stderr).toContain(
    'is also a folder of row',
  );
  expect(await user.codeflower(...words, ...prompt, '-o', 'out/{{gene}}')).toMatchObject({ code: 0 });
});

test.each([
  ['.codeflower', ['-i', 'alias'], /codeflower's config/],
  ['.codeflower/logins/old', ['-i', 'alias'], /the stored logins/],
  ['repo/.git/hooks', ['-o', 'alias'], /own \.git/],
  ['data', ['-i', 'data', '-o', 'alias'], /must stay read-only/],
  ['data', ['-c', 'alias', '--check-script', 'data/check.sh'], /is inside --code/],
])('with %s bound at alias, %j is refused', async (source, words, message) => {
  const user = await newUser(finish(), { launcher: after(`mount --bind ${source} alias`) });
  for (const name of [source, 'alias']) mkdirSync(user.path(name), { recursive: true });
  user.write('data/check.sh', 'true');
  const { code, stderr } = await user.task(...words, 'x');
  expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
});

test('what is hidden or read-only stays so where a bind mount shows it again', async () => {
  const look = `cd /data/output/out; grep -rl 'PRIVAT[E]\\|sk-made-u[p]' /data/input keys >seen
    touch raw/new; cat /data/input/alias/notes >>seen`;
  const binds = 'mount --bind me alias; mount --bind me/.ssh/old out/keys; mount --bind data/raw out/raw';
  const user = await newUser([run(`(${look})`), ...finish()], { launcher: after(binds) });
  for (const name of ['alias', 'out/keys', 'out/raw', 'data/raw']) mkdirSync(user.path(name), { recursive: true });
  user.write('me/.ssh/old/id', 'PRIVATE');
  user.write('me/notes', 'public\n');
  renameSync(user.path('.codeflower'), user.path('me/.codeflower'));
  const words = ['task', '-i', 'alias', '-i', 'data', '-o', 'out', 'x'];
  const ended = await user.codeflower(words, { env: { HOME: user.path('me') } });
  expect([ended.code, user.read('out/seen')], ended.output).toEqual([0, 'public\n']);
  expect(existsSync(user.path('data/raw/new'))).toBe(false);
  expect(ended.stdout).toMatch(/Hidden from the agent: .*alias\/\.ssh/);
});

test('a team is not given the home folder by another name', async () => {
  const user = await userWithUsbDisk();
  const env = { HOME: user.path('usb/Me') };
  const words = ['team', 'run', user.write('team.json', JSON.stringify(teamWith())), '--goal', 'Look.'];
  const { stderr } = await user.start(words, { env, cwd: user.path('usb/me') }).ended;
  expect(stderr).toContain('which holds your home');
});

test('a folder on the PATH that the agent can write by another name is not searched', async () => {
  const plant = "cd /data/output/alias; printf '#!/bin/sh\\ntouch planted\\n' >notify; chmod +x notify";
  const user = await newUser([run(`(${plant})`), ...finish()], { launcher: after('mount --bind tools alias') });
  for (const name of ['tools', 'alias']) mkdirSync(user.path(name));
  const env = { PATH: `${user.path('tools')}:${process.env.PATH}` };
  await user.codeflower(['task', '-o', 'alias', '--on-finish', 'notify; touch finished', 'x'], { env });
  expect(['tools/notify', 'finished', 'planted'].map((name) => existsSync(user.path(name)))).toEqual([
    true,
    true,
    false,
  ]);
});
