import { execFileSync, spawnSync } from 'node:child_process';
import { expect, onTestFinished } from 'vitest';
import { shellWord } from '../../src/text/wording.ts';
import { builtCommand, testCache } from '../support/built-command.ts';
import type { newUser } from '../support/task.ts';

type User = Awaited<ReturnType<typeof newUser>>;

/** A shell of the user's in a tmux server of its own, in which `codeflower` is the built command. */
export function openTerminal(user: User, { columns = 100, rows = 30, env = {}, launcher = [] as string[] } = {}) {
  const words = [...launcher, process.execPath, builtCommand].map(shellWord).join(' ');
  const profile = user.write('profile', `PS1='READY '\ncodeflower() { ${words} "$@"; echo "status $?."; }\n`);
  const environment = {
    PATH: process.env.PATH,
    HOME: user.home,
    TMPDIR: user.path('tmp'),
    CODEFLOWER_CACHE: testCache,
    LANG: 'C.UTF-8',
    ...env,
  };
  const socket = ['-u', '-f', '/dev/null', '-S', user.path('tmux.socket')];
  const tmux = (...rest: (string | number)[]): string =>
    execFileSync('tmux', [...socket, ...rest.map(String)], { env: environment, cwd: user.home, encoding: 'utf8' });
  tmux('new-session', '-d', '-x', columns, '-y', rows, 'bash', '--noprofile', '--rcfile', profile);
  tmux('set', '-g', 'status', 'off', ';', 'set', '-s', 'set-clipboard', 'on');
  const shell = tmux('display', '-p', '#{pane_pid}').trim();
  onTestFinished(async () => {
    spawnSync('tmux', [...socket, 'kill-server'], { env: environment });
    // A task that is hung up on still writes its records, and the home is removed next.
    await expect.poll(() => spawnSync('pgrep', ['-s', shell]).status).toBe(1);
    await expect.poll(user.leftovers).toEqual([]);
  });
  /** With what has scrolled out of sight. */
  const text = (...flags: string[]): string => tmux('capture-pane', '-p', '-S', '-', ...flags);
  const sees = (pattern: RegExp | string): Promise<void> =>
    expect.poll(() => text('-J'), { interval: 100 }).toMatch(pattern);
  const press = (...keys: string[]): string => tmux('send-keys', ...keys);
  return {
    tmux,
    text,
    sees,
    press,
    type: (line: string) => press('-l', line),
    enter: (line: string) => press('-l', `${line}\r`),
    /** The cursor shows, lines wrap, and keys are echoed and edited as before. */
    async expectRestored() {
      const modes = '#{cursor_flag}#{wrap_flag}#{alternate_on}#{mouse_any_flag}#{mouse_utf8_flag}#{insert_flag}';
      expect(tmux('display', '-p', modes).trim()).toBe('110000');
      press('-l', `stty -a | grep -owE -- '-?(icanon|echo|opost)' | xargs\r`);
      await sees('opost icanon echo');
    },
  };
}
