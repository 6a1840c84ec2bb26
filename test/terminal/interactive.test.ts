import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run, type Step, say } from '../support/scripted-model.ts';
import { apiKey, finish, newUser } from '../support/task.ts';
import { openTerminal } from './tmux.ts';

const choices = {
  claude: {
    flags: '--model FABLE --effort LOW --option fast=yes',
    body: { model: expect.stringMatching(/^claude-fable/), output_config: { effort: 'low' }, speed: 'fast' },
  },
  codex: { flags: '--effort HIGH --option fast=on', body: { reasoning: { effort: 'high' }, service_tier: 'priority' } },
  opencode: {
    flags: '--model anthropic/CLAUDE-OPUS-4-6 --effort LOW',
    body: { model: 'claude-opus-4-6', output_config: { effort: 'low' } },
  },
};

test.each([
  { agent: 'claude', ready: /bypass permissions on/, refused: [] },
  { agent: 'codex', ready: /›/, refused: ['raw.githubusercontent.com'] },
  { agent: 'opencode', ready: /ctrl\+p/, refused: [] },
])("$agent's own interface shares a conversation with the task", async ({ agent, ready, refused }) => {
  const user = await newUser([], {
    agent,
  });
  const terminal = openTerminal(user);
  // Codex's call for a title offers tools too, and must not take a step.
  const script = (...steps: Step[]) => {
    const next: Step = (request, response) => {
      const isForTitle = request.text.includes('"json_schema"');
      if (isForTitle) user.model.requests.pop();
      const step = isForTitle ? say('{"title":"Fruit"}') : steps.shift();
      user.model.steps.push(next);
      return (step ?? say('Finished.'))(request, response);
    };
    user.model.steps = [next];
  };
  script(run('env > /data/output/out/env'), say('The answer is plum.'));
  const submit = async (line: string) => {
    terminal.type(line);
    await terminal.sees(line);
    // Codex takes an Enter right after other keys for a part of a paste.
    await new Promise((resolve) => setTimeout(resolve, 400));
    terminal.press('Enter');
  };
  terminal.enter(`codeflower interactive --isolate-network -o out ${choices[agent].flags}`);
  await terminal.sees(ready);
  await submit('Name a fruit');
  await terminal.sees('The answer is plum.');
  await submit('/exit');
  await terminal.sees(/go on alone.*status 0\./s);
  expect(user.read('out/env')).toContain('HTTPS_PROXY=http://127.0.0.1');
  expect(user.read('out/env')).not.toContain(apiKey);
  expect(JSON.stringify(user.model.requests[0]?.headers)).toContain(apiKey);
  expect(user.model.requests[0]?.text).toContain('The user is here');
  expect(user.model.requests[0]?.body).toMatchObject(choices[agent].body);
  expect(terminal.text().match(/(?<=Refused a connection to )\S+\b/g) ?? []).toEqual(refused);
  expect(user.list('out')).toEqual(['env']);

  script(...finish());
  const task = await user.task('--continue', 'last', 'Write it down.');
  expect(task.code, task.output).toBe(0);
  expect(user.model.requests.at(-1)?.text).toContain('The answer is plum.');
  expect(user.model.requests.at(-1)?.text).toContain('You work alone');

  script(run('codeflower done "Again."'), say('The answer is quince.'));
  const before = user.model.requests.length;
  terminal.enter('clear; codeflower interactive --continue last');
  await terminal.sees(/Finished\./);
  await terminal.sees(ready);
  await submit('Name another');
  await terminal.sees('The answer is quince.');
  await submit('/exit');
  await terminal.sees(/go on alone.*status 0\./s);
  expect(user.model.requests.length - before).toBe(2);
  expect(user.model.requests.at(-1)?.text).toContain('The answer is plum.');
  expect(JSON.parse(readFileSync(`${task.directory}/result.json`, 'utf8')).outcome).toBe('interrupted');
  expect(user.read('out/report.html')).toContain('Not done');
  await terminal.expectRestored();
});

test('a wrong model lists the choices, and opens nothing', async () => {
  const user = await newUser();
  const terminal = openTerminal(user);
  terminal.enter('codeflower interactive --isolate-network --model nonsense');
  await terminal.sees(/no model "nonsense"\. Choose from: .*opus.*No task was made.*status 1\./s);
  expect(user.tasks()).toEqual([]);
});

test("a shell has the task's guards, needs no credential, and can only draw on the terminal", async () => {
  const user = await newUser([], { agentConfig: { api_key: null, base_url: null } });
  user.write('data/table.csv');
  user.write('repo/file');
  const git = (...words: string[]) =>
    execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.org', ...words], {
      cwd: user.path('repo'),
      encoding: 'utf8',
    });
  git('init', '-q');
  git('commit', '-q', '--allow-empty', '-m', 'First');
  const terminal = openTerminal(user);
  terminal.enter('codeflower shell --isolate-network -i data -c repo');
  await terminal.sees(/Sandbox: .*[$#]\s*$/s);
  terminal.enter(
    `touch /data/input/data/x; git config core.fsmonitor evil; ls ${user.home}/.codeflower; tail -n +3 /proc/net/dev | wc -l`,
  );
  await terminal.sees(/Read-only file system.*No such file.*^1\s*$/ms);
  terminal.tmux('resize-window', '-x', 90, '-y', 25);
  // The program that waits says so itself: a shell can lose a Ctrl+C that comes while it starts one.
  terminal.enter('until stty size | grep "25 90"; do sleep 0.1; done; echo "held $((1+1))" > held; tail -f held');
  await terminal.sees('held 2');
  terminal.press('C-c');
  terminal.enter(String.raw`printf '\e]52;c;aGk=\a\e]2;new title\a\e[?1049;1000;1005h\e[4h\e[?25l'; exit 7`);
  await terminal.sees(/Code: .*status 7\./s);
  expect(terminal.tmux('list-buffers') + terminal.tmux('display', '-p', '#{pane_title}')).not.toMatch(
    /bytes|new title/,
  );
  expect(user.read('repo/.git/config')).not.toContain('evil');
  await terminal.expectRestored();
});

test('a shell in a task that is done leaves its outcome and its report alone', async () => {
  const user = await newUser(finish());
  const { directory, result } = await user.task('-o', 'out', 'Work.');
  const report = user.read('out/report.html');
  const terminal = openTerminal(user);
  terminal.enter('codeflower shell --continue last');
  await terminal.sees(/Sandbox: .*[$#]\s*$/s);
  terminal.enter('cat report/01.md; exit');
  await terminal.sees(/What was found\..*status 0\./s);
  expect(JSON.parse(readFileSync(`${directory}/result.json`, 'utf8'))).toEqual(result);
  expect(user.read('out/report.html')).toBe(report);
  expect(await user.codeflower(['shell'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('needs a terminal'),
  });
});
