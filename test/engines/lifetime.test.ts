import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { leftovers, setups, volumes, volumesOf } from '../support/engines.ts';
import { startSandbox, trySandbox } from './sandbox.ts';

// Like the guest, PID 1 ends when its stdin closes. Its child ignores that, and has a session of its own.
const withChild = 'setsid sh -c "sleep 600; :" "$0" </dev/null >/dev/null 2>&1 & echo up; cat';

describe.each(setups)('$title', (setup) => {
  test('carries any bytes both ways, then gives the exit status and the end of stderr', async () => {
    const detachKeys = Buffer.from([0x10, 0x11]);
    const bytes = Buffer.concat([detachKeys, randomBytes(4 << 20), detachKeys]);
    const { driver, firstOutput, result } = startSandbox(setup, 'cat; echo last words >&2; exit 7');
    // Podman sees the keys only when each comes in a read of its own.
    driver.stdin.write('.');
    await firstOutput;
    for (const key of detachKeys) await sleep(50, driver.stdin.write(Buffer.from([key])));
    driver.stdin.end(bytes);
    const { bytes: echoed, exit } = await result;
    expect(echoed.equals(Buffer.concat([Buffer.from('.'), detachKeys, bytes]))).toBe(true);
    expect(exit).toEqual({ code: 7, stderr: expect.stringContaining('last words\n') });
  });

  test.each([
    ['its stdin closes', withChild, (driver) => driver.stdin.end()],
    ['kill() is called', `${withChild}; sleep 600`, (driver) => driver.kill('SIGUSR2')],
    ['the supervisor gets SIGKILL', withChild, (driver) => driver.kill('SIGKILL')],
  ])('leaves nothing behind after %s', async (_, script, end) => {
    const { name, driver, firstOutput, result } = startSandbox(setup, script);
    await firstOutput;
    const own = volumesOf(setup, name);
    expect(own.length > 0).toBe(['docker', 'podman'].includes(setup.engine));
    expect(leftovers(setup, name).length).toBeGreaterThan(2);
    end(driver);
    await result;
    const remains = () => [...leftovers(setup, name), ...volumes(setup).filter((volume) => own.includes(volume))];
    await expect.poll(remains).toEqual([]);
  });

  test('can be killed while it is still starting', async () => {
    const { name, result } = startSandbox(setup, 'sleep 600; :', { killAtOnce: true });
    expect((await result).exit.code).not.toBe(0);
    await expect.poll(() => leftovers(setup, name)).toEqual([]);
  });

  test("does not get the supervisor's Ctrl+C", async () => {
    const { driver, firstOutput, result } = startSandbox(
      setup,
      'trap "echo hit" INT; echo up; read line; echo "$line"',
    );
    await firstOutput;
    process.kill(-driver.pid, 'SIGINT');
    await sleep(200);
    driver.stdin.end('alive\n');
    expect(await result).toMatchObject({ stdout: 'up\nalive\n', exit: { code: 0 } });
  });

  test('names a command that is not there', async () => {
    const { error, exit } = await trySandbox(setup, ':', { command: ['/kit/missing'] });
    expect(exit?.code).not.toBe(0);
    expect(error ?? exit.stderr).toContain('/kit/missing');
    expect(error ?? '').not.toContain('Not a UserError');
  });
});

test.each(setups.filter(({ engine }) => engine === 'docker'))(
  '$title lists no sandbox that has exited',
  async (setup) => {
    expect(await trySandbox(setup, 'cat', { asksIfListed: true })).toMatchObject({
      exit: { code: 0 },
      isListed: false,
    });
  },
);
