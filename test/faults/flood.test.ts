import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

const gigabyte = 'yes "a line of output from a program that talks too much" | head -c 1000000000';

test.each([
  ['claude', [run(gigabyte)], []],
  ['codex', [run(gigabyte)], []],
  ['opencode', [run(gigabyte)], []],
  ['claude', [], ['--setup', gigabyte]],
  ['claude', [], ['--check', gigabyte]],
])(
  '%s: 1 GB of output keeps the supervisor under 100 MB, and is cut in the journal (%#)',
  { timeout: 300_000 },
  async (agent, steps, flags) => {
    const user = await newUser([...steps, run('seq 4000'), ...finish()], { agent });
    const peak = 'grep VmHWM /proc/$PPID/status > peak';
    const ended = await user.task(...flags, '--on-finish', peak, 'x');
    expect(ended.code, ended.output.slice(-2_000)).toBe(0);
    const megabytes = (Number(/\d+/.exec(readFileSync(user.path('peak'), 'utf8'))) * 1024) / 1e6;
    console.log(`${agent} ${flags[0] ?? 'command'}: ${megabytes.toFixed(0)} MB`);
    expect(megabytes).toBeLessThan(100);
    expect(statSync(join(ended.directory, 'journal/0001.jsonl')).size).toBeLessThan(500_000);
    expect(ended.events('tool_ended').some(({ output }) => output.includes('characters cut'))).toBe(true);
  },
);
