import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { testCache } from '../support/built-command.ts';
import { agents, newUser } from '../support/task.ts';

const root = join(import.meta.dirname, '..', '..');

/** The user's own config names another model, which must hear nothing. */
async function newPlayer() {
  const user = await newUser();
  const folder = user.path('play');
  const env = { PATH: process.env.PATH, HOME: user.home, TMPDIR: user.path('tmp'), CODEFLOWER_CACHE: testCache };
  const options = { env, extendEnv: false, reject: false, all: true };
  const npmWords = ['run', '-s', 'play', '--', '--folder', folder, '--wait', '60s'];
  return {
    user,
    play: async (words: string[], input = '') =>
      (await execa('npm', [...npmWords, ...words], { ...options, cwd: root, input })).all,
    playTyped: () => spawn('npm', npmWords, { env, cwd: root }),
    task: (...words: string[]) => {
      const task = execa(join(folder, 'bin/codeflower'), ['task', '--skip-report', ...words], {
        ...options,
        cwd: user.home,
      });
      onTestFinished(async () => {
        task.kill();
        await task;
      });
      return task;
    },
  };
}

const subagentCalls = {
  claude: ['Agent', { description: 'A part', prompt: 'Count the newts.', run_in_background: false }],
  codex: ['spawn_agent', { task_name: 'part', message: 'Count the newts.', fork_turns: 'none' }],
  opencode: ['task', { description: 'A part', prompt: 'Count the newts.', subagent_type: 'general' }],
};

test.each(agents)('short commands take the part of the model for %s and its subagent', async (agent) => {
  const { user, play, task } = await newPlayer();
  expect(await play(['start'])).toContain('made-up key');
  onTestFinished(async () => void (await play(['stop'])));
  const ended = task('--agent', agent, 'Count the frogs.');
  const first = await play(['next']);
  expect(first).toMatch(/=== Request 1, conversation 1.*You work alone.*Count the frogs\..*--- tools ---/s);

  const second = await play(['run', '-'], 'cat <<\'END\'\n`$frogs` "here"\nEND\n');
  expect(second).toMatch(/=== Request 2, conversation 1, after request 1.*--- tool ---\n`\$frogs` "here"/s);
  expect(second).not.toContain('You work alone');

  const [tool, input] = subagentCalls[agent];
  let seen = await play(['call', tool, JSON.stringify(input)]);
  // Codex's parent goes on at once, so two conversations wait.
  if (agent === 'codex' && !seen.includes('Request 4')) seen += await play(['next']);
  const [, child] = /=== Request (\d), conversation 2(?:(?!=== Request).)*Count the newts\./s.exec(seen) ?? [];
  expect(child, seen).toBeDefined();
  if (agent === 'codex') expect(await play(['say', 'To whom?'])).toContain('Several requests wait');
  expect(await play([child, 'say', 'Seven newts.'])).toMatch(/Waiting for a reply: \d \(conversation 1\)\.$/);

  await play(['run', 'codeflower done "Nine frogs."']);
  await play(['--wait', '0.1s', 'say', 'Finished.']);
  expect(await ended).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Nine frogs.') });
  expect(user.model.requests).toEqual([]);
});

test('typed lines answer two tasks at once, and a wrong move costs no request', async () => {
  const { play, playTyped, task } = await newPlayer();
  const player = playTyped();
  onTestFinished(() => void player.stdin.end());
  let screen = '';
  player.stdout.on('data', (text) => {
    screen += text;
  });
  const type = async (line: string, shown: string): Promise<void> => {
    screen = '';
    player.stdin.write(`${line}\n`);
    await expect.poll(() => screen).toContain(shown);
  };
  await expect.poll(() => screen).toContain('model>');
  expect(await play(['start'])).toContain('already');
  const frogs = task('Count the frogs.');
  await expect.poll(() => screen).toContain('Request 1');
  const newts = task('Count the newts.');
  await expect.poll(() => screen).toContain('Waiting for a reply: 1 (conversation 1), 2 (conversation 2).');
  await type('1 call Fly {}', 'offers no tool "Fly"');
  await type('1 call Read /etc/hostname', 'takes a JSON object');
  await type('1 tool Read', '"file_path"');
  await type('2 run -\nword=Newts\ncodeflower done "$word."\n.', 'Request 3, conversation 2, after request 2');
  await type('2 say Again.', 'Request 2 was answered already');
  await type('1 run codeflower done Frogs.', 'Request 4, conversation 1, after request 1');
  player.stdin.write('3 say Finished.\n4 say Finished.\n');
  expect(await frogs).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('  Frogs.') });
  expect(await newts).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('  Newts.') });
  player.stdin.end();
  expect(await once(player, 'close')).toEqual([0, null]);
  expect(await play(['next'])).toContain('No model is played');
});
