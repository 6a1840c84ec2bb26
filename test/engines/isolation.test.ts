import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  statfsSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { folderFor, giveTo, labGroup, root, setups, user } from '../support/engines.ts';
import { runSandbox, trySandbox } from './sandbox.ts';

describe.each(setups)('$title', (setup) => {
  const { account } = setup;

  test('runs the command as PID 1 in /, without privileges or a terminal, as a user with a name and a home', async () => {
    const { stdout, image } = await runSandbox(
      setup,
      `echo "$$ $PWD"; getent passwd "$(whoami)" | cut -d: -f6,7
       grep -E '^(CapPrm|CapEff|CapAmb|NoNewPrivs)' /proc/self/status | tr -s '\t0'
       cut -d' ' -f7 /proc/self/stat`,
    );
    expect(stdout).toBe('1 /\n/home/agent:/bin/bash\nCapPrm:\t0\nCapEff:\t0\nCapAmb:\t0\nNoNewPrivs:\t1\n0\n');
    expect(image.platform).toEqual({ cpu: process.arch, libc: 'glibc' });
  });

  test('has a read-only system, and roomy temporary folders', async () => {
    const scratchDirectory = folderFor(account);
    const { stdout } = await runSandbox(
      setup,
      `for path in / /usr /etc /etc/passwd /var /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do
         if [ -w $path ]; then echo "writable: $path"; fi
       done
       for path in /tmp /var/tmp /dev/shm; do cp /bin/true $path/ || exit; stat -f -c '%T %b %S' $path; done
       /tmp/true && { cat /sys/fs/cgroup/pids/pids.max /sys/fs/cgroup/pids.max 2>/dev/null; :; }`,
      { scratchDirectory },
    );
    expect(stdout).not.toContain('writable');
    const [tmp, varTmp, shm, [pids]] = stdout.split('\n').map((line) => line.split(' '));
    for (const [, blocks] of [tmp, varTmp]) expect(Number(blocks)).toBe(statfsSync(scratchDirectory).blocks);
    expect(shm[1] * shm[2]).toBeGreaterThan(2 ** 30);
    expect(['', 'max']).toContain(pids);
  });

  test("takes nothing from the host's environment or the client's settings", async () => {
    const leaked = folderFor(account);
    writeFileSync(join(leaked, 'config.json'), '{"proxies": {"default": {"httpProxy": "http://leaked.invalid"}}}');
    const names = ['SECRET', 'http_proxy', 'HTTPS_PROXY', 'TERM', 'LANG', 'APPTAINERENV_A', 'SINGULARITYENV_B'];
    const env = {
      ...Object.fromEntries(names.map((name) => [name, 'leaked'])),
      PATH: `${account.env.PATH}:/leaked`,
      DOCKER_CONFIG: leaked,
      APPTAINER_BIND: `${leaked}:/leaked`,
      SINGULARITY_BINDPATH: `${leaked}:/leaked2`,
    };
    const { stdout } = await runSandbox(setup, `env; ls /; ls ${leaked} 2>/dev/null; :`, { env });
    expect(stdout).toContain('PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n');
    expect(stdout).not.toMatch(/leaked|config\.json/);
  });

  test('mounts odd names, files and nested folders, and what it writes belongs to the user', async () => {
    const odd = `a b,c:d"e'f=é $HOME\\`;
    const base = folderFor(account);
    const [outer, input, inner, file] = [odd, 'input', 'inner', 'a,file'].map((name) => join(base, name));
    for (const folder of [outer, input, inner]) mkdirSync(folder);
    writeFileSync(file, 'file\n');
    giveTo(account, base);
    const { stdout } = await runSandbox(
      setup,
      `cd /data/a* && pwd && touch made deep/made inner/made && cat /usr/share/new/a.txt /etc/new.conf deep/a.txt /tmp/new/a.txt
       for attempt in 'touch deep/input/x' 'mv deep/input deep/moved' 'touch deep/a.txt' 'touch /usr/share/x'; do
         if $attempt 2>/dev/null; then echo "allowed: $attempt"; fi
       done
       test -d /usr/share/ca-certificates`,
      {
        mounts: [
          { source: outer, target: `/data/${odd}`, writable: true },
          { source: file, target: `/data/${odd}/deep/a.txt`, writable: false },
          { source: input, target: `/data/${odd}/deep/input`, writable: false },
          { source: inner, target: `/data/${odd}/inner`, writable: true },
          { source: file, target: '/etc/new.conf', writable: false },
          { source: file, target: '/tmp/new/a.txt', writable: false },
          { source: file, target: '/usr/share/new/a.txt', writable: false },
        ],
      },
    );
    expect(stdout).toBe(`/data/${odd}\nfile\nfile\nfile\nfile\n`);
    for (const path of [`${outer}/made`, `${outer}/deep`, `${outer}/deep/input`, `${inner}/made`]) {
      expect(statSync(path)).toMatchObject({ uid: account.uid, gid: account.gid });
    }
  });

  // Rootless Docker and Podman keep a mount namespace of their own, which a private mount made now never reaches.
  if (account !== user || !['docker', 'podman'].includes(setup.engine)) {
    test('keeps a file system that is mounted below an input read-only', async () => {
      const source = folderFor(account);
      const disk = join(source, 'second disk');
      mkdirSync(disk);
      execFileSync('mount', ['--types=tmpfs', 'none', disk]);
      onTestFinished(() => void execFileSync('umount', ['--lazy', disk]));
      writeFileSync(join(disk, 'data'), 'data');
      const mounts = [{ source, target: '/data/input', writable: false }];
      const { stdout } = await runSandbox(setup, 'cd /data/input/second* && cat data; touch made; :', { mounts });
      expect(readdirSync(disk)).toEqual(['data']);
      expect(stdout).toBe('data');
    });
  }

  test('refuses a link where a nested mount goes', async () => {
    const [outer, elsewhere] = [folderFor(account), folderFor(account)];
    symlinkSync(elsewhere, join(outer, 'link'));
    const mounts = [
      { source: outer, target: '/workspace', writable: true },
      { source: folderFor(account), target: '/workspace/link/inner', writable: true },
    ];
    expect((await trySandbox(setup, ':', { mounts })).error).toContain('is a symbolic link');
    expect(existsSync(join(elsewhere, 'inner'))).toBe(false);
  });

  if (account !== root) {
    test("opens the lab's data through a supplementary group, or says that it cannot", async () => {
      const source = folderFor(root);
      writeFileSync(join(source, 'data'), 'lab data');
      chownSync(source, 0, labGroup);
      chmodSync(source, 0o750);
      const mounts = [{ source, target: '/data/lab', writable: false }];
      const { stdout, notices } = await runSandbox(setup, 'cat /data/lab/data; :', { mounts });
      expect({ stdout, notices }).toEqual(
        setup.dropsGroups
          ? { stdout: '', notices: [expect.stringContaining(`your other groups, which you need for ${source}`)] }
          : { stdout: 'lab data', notices: [] },
      );
    });
  }

  test('enforces the limits, or says in one line that it cannot', async () => {
    const script = `head -c 200M /dev/zero | tail -n 1 >/dev/null; echo $?
      cd /sys/fs/cgroup && cat cpu/cpu.cfs_quota_us cpu.max 2>/dev/null; :`;
    const { stdout, notices } = await runSandbox(setup, script, { cpus: 1, memoryBytes: 64 << 20 });
    if (setup.enforcesLimits)
      expect({ stdout, notices }).toEqual({ stdout: expect.stringMatching(/^137\n100000\b/), notices: [] });
    else expect(notices).toEqual([expect.stringContaining('cannot enforce --cpus or --memory')]);
  });

  test('starts with more CPUs than the machine has, and says so', async () => {
    const { notices } = await runSandbox(setup, ':', { cpus: availableParallelism() + 500 });
    expect(notices).toEqual([
      expect.stringMatching(setup.enforcesLimits ? /has only \d+ of/ : /cannot enforce --cpus/),
    ]);
  });

  test('passes engine arguments', async () => {
    const engineArguments = setup.engine === 'bubblewrap' ? ['--setenv', 'PASSED', 'a b'] : ['--env=PASSED=a b'];
    expect((await runSandbox(setup, 'echo "$PASSED"', { engineArguments })).stdout).toBe('a b\n');
  });

  if (!setup.isOffline) {
    test('reaches the network, and has a name server and a CA store', async () => {
      const server = createServer((socket) => socket.end('served\n')).listen(0, '127.0.0.1');
      await once(server, 'listening');
      // The test daemon has no bridge.
      const engineArguments = setup.engine === 'docker' ? ['--network=host'] : [];
      const script = `bash -c 'cat </dev/tcp/localhost/${server.address().port}'
        grep -m1 -c CERTIFICATE /etc/ssl/certs/ca-certificates.crt; grep -c -m1 ^nameserver /etc/resolv.conf`;
      const { stdout } = await runSandbox(setup, script, { engineArguments }).finally(() => server.close());
      expect(stdout).toBe('served\n1\n1\n');
    });
  }
});
