import { chmodSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { builtCommand } from '../support/built-command.ts';
import { newUser } from '../support/task.ts';

/** Each line is typed with a tab at its end. `codeflower` then only prints what the shell made of it. */
const completed = {
  doc: 'doctor',
  'task --max-r': 'task --max-rounds',
  'task --agent cod': 'task --agent codex',
  'task --prompt requ': 'task --prompt request.md',
  'list -p stu': 'list -p study',
  'logs --tail 5 3f': 'logs --tail 5 3fa9c1',
  'task --continue 3': 'task --continue 3fa9c1',
  'result 7': 'result 7b20de',
  'answer ': 'answer 7b20de',
  'batch --max-tot': 'batch --max-total-cost',
  'team vali': 'team validate',
  'team run --exe': 'team run --execute',
  'story --impl': 'story --implementer',
  'review --foc': 'review --focus',
  'run --dry': 'run --dry-run',
  'interactive --eff': 'interactive --effort',
  'shell --continue 3': 'shell --continue 3fa9c1',
};

test.for(['bash --norc', 'zsh -f'])('%s completes commands, flags, values, tasks and files', async (shell) => {
  const user = await newUser();
  user.write('codeflower/projects/study/tasks/3fa9c1/task.json');
  for (const name of ['task.json', 'run.json']) user.write(`codeflower/projects/study/tasks/7b20de/${name}`);
  user.write('request.md');
  const real = `exec '${process.execPath}' '${builtCommand}' "$@"`;
  chmodSync(
    user.write('bin/codeflower', `#!/bin/sh\ncase $1 in complet*) ${real};; esac\necho "$*" >> typed\n`),
    0o755,
  );
  const lines = [
    `eval "$(codeflower completion ${shell.split(' ')[0]})"`,
    ...Object.keys(completed).map((line) => `codeflower ${line}\t`),
    'exit',
    '',
  ];
  await execa('script', ['-qc', shell, '/dev/null'], {
    cwd: user.home,
    env: { PATH: `${user.path('bin')}:/usr/bin:/bin`, HOME: user.home, TERM: 'xterm' },
    extendEnv: false,
    input: lines.join('\n'),
    timeout: 90_000,
  });
  expect(user.read('typed').trim().split('\n')).toEqual(Object.values(completed));
});

test('--help fits one screen, and "help all", completion and suggestions know every command', async () => {
  const user = await newUser();
  const commandsIn = (text: string) => [...text.matchAll(/^ {2}(?!codeflower)([a-z]+)/gm)].map(([, name]) => name);
  const { stdout } = await user.codeflower(['--help']);
  expect(stdout.split('\n').length).toBeLessThanOrEqual(40);
  expect(commandsIn(stdout)).toHaveLength(10);
  expect(stdout).toContain('codeflower help all');

  const all = commandsIn((await user.codeflower(['help', 'all'])).stdout);
  expect(all).toEqual(expect.arrayContaining([...commandsIn(stdout), 'team', 'steer', 'mcp']));
  expect((await user.codeflower(['complete', '--', ''])).stdout.trim().split('\n')).toEqual(all);
  expect((await user.codeflower(['stear'])).output).toContain('Did you mean steer?');
  for (const name of ['steer', 'batch', 'team'])
    expect((await user.codeflower(['help', name])).stdout).toBe((await user.codeflower([name, '--help'])).stdout);
  expect(await user.codeflower(['help', 'nothing'])).toMatchObject({
    code: 1,
    output: expect.stringContaining('help all'),
  });
});

test('the help is grouped, and each of its examples names flags that exist', async () => {
  const user = await newUser();
  const { stdout } = await user.codeflower(['--help']);
  expect(stdout).toMatch(/Start work:\n {2}task.*Set up:\n {2}doctor.*Look at work:.*Examples:/s);
  expect((await user.codeflower(['help'])).stdout).toBe(stdout);
  for (const command of ['task', 'submit', 'doctor', 'list', 'clean']) {
    const [usage, examples] = (await user.codeflower([command, '--help'])).stdout.split('Examples:');
    for (const flag of examples.match(/ --[\w-]+/g)) expect(usage).toContain(`${flag} `);
  }
});
