import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { filesOf, terminalOf } from '../support/repository.ts';
import { run, say, startScriptedModel } from '../support/scripted-model.ts';
import { apiKey, newUser } from '../support/task.ts';

export const pass = 'VERDICT: PASS';
export const changes = `VERDICT: CHANGES_REQUESTED
- [ ] P1 answer.txt:1 It is not final
  Scenario: a reader takes the draft for the answer.
  Fix: write "final".`;

/** The steps of an agent that runs a command, and then gives its answer. */
export function answer(text: string, command = ':') {
  return [run(`${command}; codeflower done "$(cat <<'END'\n${text}\nEND\n)"`), say('Finished.')];
}

export function commit(content: string, text = `Wrote ${content}.`) {
  return answer(text, `echo ${content} > answer.txt; git add -A; git commit -qm ${content}`);
}

/**
 * A user with Claude Code and Codex, each on a scripted model of its own, in a repository with a story and a verifier.
 * Their checkout is on another branch, with staged, unstaged and untracked work.
 */
export async function newRunUser(options = {}) {
  const user = await newUser([], options);
  const codex = await startScriptedModel();
  (options.onFinished ?? onTestFinished)(() => codex.close());
  const agents = { claude: user.settings, codex: { api_key: apiKey, base_url: `${codex.url}/v1` } };
  user.write('.codeflower/config.yaml', stringify({ engine: 'bubblewrap', agents, ...options.config }));
  const terminal = terminalOf(user);
  const repository = user.path('app');
  user.write(
    'app/scripts/verify-project.sh',
    '#!/bin/sh\ncd "$(dirname "$0")/.."\ngrep -Ex "draft|final" answer.txt\n',
  );
  user.write('app/AGENTS.md', 'Rules of the base.\n');
  user.write('app/CLAUDE.md', 'Rules of the base.\n');
  terminal(`cd app; git init -q; chmod +x scripts/*; echo none >answer.txt; echo one >notes; echo built >.gitignore
    git add .; git commit -qm first; git switch -qc mine; echo two >notes; git add notes; echo three >notes; echo x >loose`);
  user.write(
    'app/specs/APP-1.md',
    '# APP-1: Give the answer\n\n## Acceptance criteria\n\n- [ ] The verifier passes.\n',
  );
  const git = (words: string) => terminal(`cd app; git ${words}`);
  const start = (words, more = {}) => user.start(words, { cwd: repository, ...more });
  const codeflower = (...words) => start(words).ended;
  return {
    ...user,
    ...{ terminal, repository, git, start, codeflower },
    models: { claude: user.model, codex },
    /** HEAD, the index and the files, byte for byte. */
    checkout: () => ({
      head: readFileSync(`${repository}/.git/HEAD`, 'utf8') + git('rev-parse HEAD main'),
      index: readFileSync(`${repository}/.git/index`, 'hex'),
      files: filesOf(repository),
    }),
    plan: (plan) => user.write('plan.yaml', stringify({ goal: 'Give the answer.', ...plan })),
    status: async (directory) => JSON.parse((await codeflower('status', directory, '--json')).stdout),
  };
}

/** Each call that has ended, with how. */
export function callsOf(ended): string[] {
  return ended.events('call_ended').map(({ key, status }) => `${key} ${status}`);
}

/** The flags that give a sandbox this machine's Node and npm. */
export const withNpm = [
  '--bind',
  `${join(process.execPath, '../..')}:/opt/node`,
  '--setup',
  'PATH=/opt/node/bin:$PATH',
];
