import assert from 'node:assert/strict';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { builtCommand } from '../../test/support/built-command.ts';
import { answerRows } from '../../test/support/row-model.ts';
import { run } from '../../test/support/scripted-model.ts';
import { bareInBubblewrap } from '../task/bare-agent.ts';
import { claudeEnvironment, prompt, type Setting, type Start } from '../task/contender.ts';
import { sandcastle } from '../task/sandcastle.ts';
import { sandcastleDirectory, type Testbed } from '../task/testbed.ts';
import { withUser } from '../user.ts';

/** Not timed. `rows.txt` in the home has a key on each line. */
type RowContender = (setting: Setting, keys: string[], jobs: number) => Promise<Start>;

function codeflower(hasReport: boolean): RowContender {
  return async ({ home }, keys, jobs) => {
    writeFileSync(join(home, 'sheet.csv'), ['key', ...keys].join('\n'));
    writeFileSync(join(home, 'prompt.md'), `${prompt} This is {{key}}.`);
    const flags = ['--prompt', 'prompt.md', '--jobs', String(jobs), ...(hasReport ? [] : ['--skip-report'])];
    return {
      command: [process.execPath, builtCommand, 'batch', 'sheet.csv', ...flags],
      lastCommand: `${hasReport ? 'echo Found. > "$CODEFLOWER_REPORT/01.md" && ' : ''}codeflower done "It ran."`,
    };
  };
}

/** Each row gets a repository of its own. */
async function sandcastleRows(setting: Setting, keys: string[]): Promise<Start> {
  const start = await sandcastle.prepare(setting);
  for (const key of keys) cpSync(start.directory ?? '', join(setting.home, key), { recursive: true });
  return start;
}

function underXargs(jobs: number, command: string[]): Start['command'] {
  return ['xargs', '--arg-file=rows.txt', '-P', String(jobs), '-I', '@ROW@', ...command];
}

export const contenders: Record<string, RowContender> = {
  codeflower: codeflower(false),
  async sandcastle(setting, keys, jobs) {
    const start = await sandcastleRows(setting, keys);
    return { ...start, command: underXargs(jobs, ['env', '-C', '@ROW@', ...start.command]) };
  },
  async 'sandcastle, one process'(setting, keys, jobs) {
    const start = await sandcastleRows(setting, keys);
    const job = start.command.at(-1) ?? '';
    return { ...start, command: [process.execPath, join(sandcastleDirectory, 'rows.mjs'), job, String(jobs), ...keys] };
  },
  'with a report': codeflower(true),
  async 'bare agent'(setting, keys, jobs) {
    for (const key of keys) mkdirSync(join(setting.home, key));
    const home = join(setting.home, '@ROW@');
    const command = bareInBubblewrap({ ...setting, home }, [
      '/kit/claude',
      '-p',
      prompt,
      '--permission-mode',
      'bypassPermissions',
    ]);
    return {
      command: underXargs(jobs, ['env', `HOME=${home}`, ...command]),
      environment: claudeEnvironment(setting.modelUrl),
    };
  },
};

/** Seconds until all rows have ended. Each must have made two requests, and sent the output of its shell call. */
export function timeRows(contender: RowContender, testbed: Testbed, count: number, jobs: number): Promise<number> {
  return withUser(async (user) => {
    const { home, model } = user;
    const keys = Array.from({ length: count }, (_, index) => `row-${index}`);
    writeFileSync(join(home, 'rows.txt'), keys.join('\n'));
    const {
      command,
      environment = {},
      lastCommand = ':',
    } = await contender({ ...testbed, home, modelUrl: model.url, rounds: 1 }, keys, jobs);
    answerRows(model, () => run(`printf 'row-%s\\n' ran && ${lastCommand}`));
    const began = performance.now();
    await user.run('env', [...Object.entries(environment).map((pair) => pair.join('=')), ...command]);
    const seconds = (performance.now() - began) / 1000;
    const ran = model.requests.filter(({ text }) => text.includes('row-ran'));
    assert.deepEqual([model.requests.length, ran.length], [2 * count, count], `${command[0]} did not do each row once`);
    return seconds;
  });
}
