import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { root } from '../support/engines.ts';
import { runSandbox } from './sandbox.ts';

const bubblewrap = { engine: 'bubblewrap', account: root } as const;

describe('bubblewrap as root', () => {
  test("shows none of the host's secrets, homes or sockets", async () => {
    const hidden = ['/etc/shadow', '/etc/ssh', '/etc/munge', '/etc/ssl/private', '/etc/apt', '/root', '/home', '/run'];
    expect(hidden.filter(existsSync)).toEqual(hidden);
    const { stdout } = await runSandbox(bubblewrap, `ls -d ${hidden.join(' ')} 2>/dev/null; :`);
    expect(stdout).toBe('');
  });

  test('shows no settings that lie under /usr', async () => {
    const file = `/usr/local/etc/codeflower-test-${process.pid}`;
    writeFileSync(file, 'token');
    onTestFinished(() => rmSync(file));
    const { stdout } = await runSandbox(bubblewrap, 'ls -A /usr/local/etc; cat /usr/etc/npmrc 2>/dev/null; echo end');
    expect(stdout).toBe('end\n');
  });

  test('hides a home that lies in a system folder, but not its neighbours', async () => {
    const env = { HOME: '/usr/share/doc' };
    const { stdout } = await runSandbox(bubblewrap, 'ls /usr/share; test ! -w /usr/share', { env });
    expect(stdout.split('\n')).toContain('ca-certificates');
    expect(stdout.split('\n')).not.toContain('doc');
  });
});
