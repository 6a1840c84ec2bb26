import { chmodSync, chownSync, existsSync, readdirSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderFor, labGroup, leftovers, root, setups } from '../support/engines.ts';
import { personOn } from '../support/person.ts';
import { run } from '../support/scripted-model.ts';
import { finish } from '../support/task.ts';

describe.each(setups)('codeflower task on $title', (setup) => {
  const { account } = setup;

  test("works on the user's folders and software, as the user, with nothing else of the host", async () => {
    const odd = `a b,c:d"e'é`;
    const look = `exec >/data/output/results/seen 2>&1
      cat /data/input/a*/table.csv /data/code/project/raw/data.txt
      for attempt in 'touch /data/input/study/x' 'touch /data/code/project/raw/x' 'touch "$CONDA_PREFIX/x"' \\
          'mv /data/code/project/raw /data/code/project/moved' 'ls /leaked'; do
        if sh -c "$attempt" 2>/dev/null; then echo "allowed: $attempt"; fi
      done
      touch /data/code/project/made
      lab-tool
      echo "$GIVEN $ENGINE_GIVEN $OMP_NUM_THREADS $(env | grep -c leaked)"
      stat -f -c %b /tmp
      grep -E '^(CapEff|NoNewPrivs)' /proc/self/status | tr -s '\\t0'
      cat /data/input/lab/data 2>/dev/null || echo closed`;
    const person = await personOn(setup, [run(`(${look})`), ...finish()]);
    person.write(`${odd}/table.csv`, 'table\n');
    person.write('study/notes.txt');
    person.write('project/raw/data.txt', 'raw\n');
    person.write('conda/conda-meta/history');
    chmodSync(person.write('conda/bin/lab-tool', '#!/bin/sh\necho "tool in $CONDA_PREFIX"\n'), 0o755);
    const lab = folderFor(root);
    writeFileSync(join(lab, 'data'), 'lab data\n');
    chownSync(lab, 0, labGroup);
    chmodSync(lab, 0o750);

    const passed = setup.engine === 'bubblewrap' ? ['--setenv', 'ENGINE_GIVEN', 'yes'] : ['--env=ENGINE_GIVEN=yes'];
    // Without --engine-arg, Docker is driven through its API.
    const engineArguments = setup.engine === 'docker' && !setup.engineArguments ? [] : passed;
    const words = [
      ...['-i', odd, '-i', 'study', '-o', 'study/results', '-c', 'project', '-i', 'project/raw'],
      ...[
        '--bind',
        `${lab}:/data/input/lab`,
        '--conda-env',
        'conda',
        '--env',
        'GIVEN',
        '--cpus',
        '1',
        '--memory',
        '4G',
      ],
      ...engineArguments.map((word) => `--engine-arg=${word}`),
    ];
    const env = { GIVEN: 'given', SECRET: 'leaked', APPTAINERENV_A: 'leaked', APPTAINER_BIND: `${lab}:/leaked` };
    const { code, output } = await person.start([...words, 'Look around.'], env).ended;

    expect(code, output).toBe(0);
    expect(person.read('study/results/seen').split('\n')).toEqual([
      'table',
      'raw',
      `tool in ${person.path('conda')}`,
      `given ${engineArguments.length > 0 ? 'yes' : ''} 1 0`,
      String(statfsSync(person.home).blocks),
      'CapEff:\t0',
      'NoNewPrivs:\t1',
      setup.dropsGroups ? 'closed' : 'lab data',
      '',
    ]);
    for (const file of ['study/results/seen', 'study/results/report.html', 'project/made']) {
      expect(statSync(person.path(file))).toMatchObject({ uid: account.uid, gid: account.gid, mode: 0o100640 });
    }
    expect(output.includes('cannot enforce --cpus or --memory')).toBe(!setup.enforcesLimits);
    expect(output.includes('drops your other groups')).toBe(Boolean(setup.dropsGroups));
    expect(person.leftovers()).toEqual([]);
  });

  test('leaves no process or container when it gets SIGKILL during a command', async () => {
    const person = await personOn(setup, [run('setsid sleep 600 & touch /data/output/out/started; sleep 600')]);
    const { child, ended } = person.start(['-o', 'out', 'Wait.']);
    await expect.poll(() => existsSync(person.path('out/started')), { timeout: 60_000 }).toBe(true);
    const [name] = readdirSync(person.path('tmp'));
    const running = () => [...person.leftovers().filter((item) => /^\d+$/.test(item)), ...leftovers(setup, name)];
    expect(running().length).toBeGreaterThan(3);
    child.kill('SIGKILL');
    await ended;
    await expect.poll(running).toEqual([]);
  });
});
