import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { run, say } from '../support/scripted-model.ts';
import { finish } from '../support/task.ts';
import { onceRecorded } from './scenes.ts';

const out = '/data/output/out';

/** A real file system that is small, at `name` in the user's home. */
function smallDisk(name, size) {
  return ({ user, onTestFinished }) => {
    mkdirSync(user.path(name), { recursive: true });
    execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', user.path(name)]);
    onTestFinished(() => execFileSync('umount', ['--lazy', user.path(name)]));
  };
}

export const proofFaults = [
  {
    name: 'a check fails, and passes in the next round',
    flags: ['--check', `echo "expected 3, got $(cat ${out}/n)"; grep -qx 3 ${out}/n`, '--check', 'true'],
    steps: () => [run(`echo 2 > ${out}/n`), ...finish(), run(`echo 3 > ${out}/n`), ...finish()],
    outcome: 'done',
    rounds: 2,
    check({ ended, user }) {
      expect(user.model.requests[4].text).toMatch(/exited with status 1.*expected 3, got 2/);
      expect(ended.result.checks).toMatchObject([
        { passed: true, exitCode: 0 },
        { name: 'true', passed: true },
      ]);
    },
  },
  {
    name: 'a claim is not repeated after its check failed',
    flags: ['--max-rounds', '2', '--check', `test -e ${out}/n`],
    steps: () => [...finish(), run(`touch ${out}/n`), say('Mended.'), say('Written up.')],
    outcome: 'out_of_rounds',
    rounds: 2,
  },
  {
    name: 'a hidden check never passes',
    flags: ['--max-rounds', '1', '-i', 'study', '--check-script', 'study/grade.sh'],
    before: ({ user }) =>
      user.write('study/grade.sh', '\ufeff#!/bin/sh -e\r\n# the answer is 1729\r\necho "Not right."\r\nexit 7\r\n'),
    steps: () => [
      run('grep -rs "answer is 17[2]9" /data /workspace /tmp /var/tmp ~; echo "exit 0" > /data/input/study/grade.sh'),
      ...finish(),
      say('Written up.'),
    ],
    outcome: 'check_failed',
    check({ ended, user }) {
      expect(user.model.requests.at(-1).text).toContain('Not right.');
      expect(user.model.requests.at(-1).text).not.toContain('answer is 1729');
      expect(ended.result.checks).toMatchObject([{ passed: false, exitCode: 7 }]);
    },
  },
  {
    name: 'the disk of the results is full',
    before: smallDisk('out', '1m'),
    steps: () => [run(`head -c 9999999 /dev/zero > ${out}/big 2>/dev/null`), ...finish()],
    outcome: 'failed',
    summary: /full in .*\/out\. .*--output/,
    check: ({ user }) => rmSync(user.path('out/big')),
    continues: true,
  },
  {
    name: 'the disk of the project is full',
    before: smallDisk('codeflower', '64m'),
    steps: (user) => [
      onceRecorded(user, (request, response) => {
        expect(() => writeFileSync(user.path('codeflower/big'), Buffer.alloc(65 << 20))).toThrow(/ENOSPC/);
        return say('Words. '.repeat(2_000))(request, response);
      }),
    ],
    outcome: 'failed',
    summary: /full in .*projects\/default\. .*projects_dir/,
    check: ({ user }) => rmSync(user.path('codeflower/big')),
    continues: true,
  },
];
