// Run once for each new format, with the release that writes it: npx tsx test/stored/write-conversations.ts DIST/codeflower.cjs
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { storedFormat } from '../../src/schema/spec.ts';
import { remember } from '../faults/scenes.ts';
import { terminalOf } from '../support/repository.ts';
import { giveUp } from '../support/row-model.ts';
import { say } from '../support/scripted-model.ts';
import { agents } from '../support/task.ts';
import { newConversationUser } from './stored-user.ts';

/** An agent stores its maker's prompts and tools too. Of all sentences, only this conversation's own are kept. */
function withoutMakersText(_: string, value: unknown): unknown {
  if (typeof value !== 'string' || value.split(' ').length < 4) return value;
  return value.length < 200 && /Count the fish|token-|file is empty/.test(value) ? value : '(left out)';
}

for (const agent of agents) {
  const fixture = join(import.meta.dirname, `format-${storedFormat}-${agent}.tar.gz`);
  if (existsSync(fixture)) throw new Error(`${fixture} exists. A fixture is never written again.`);
  const endings = [];
  const command = resolve(process.argv[2]);
  const user = await newConversationUser(agent, { command, onFinished: (end) => endings.push(end) });
  user.model.steps.push(remember, giveUp, say('Sorry.'));
  const { code, output } = await user.task('--skip-report', 'Count the fish');
  if (code !== 2) throw new Error(output);

  const terminal = terminalOf(user);
  const isConversation = `-path '*/.claude/projects/*' -o -path '*/.codex/sessions/*' -o -name opencode.db`;
  terminal(`find codeflower/projects/*/tasks/*/home ! -type d ! '(' ${isConversation} ')' -delete
    find codeflower/projects/*/tasks/*/home -mindepth 1 -type d -empty -delete
    find codeflower -name report.html -delete -o -name debug.log -delete
    find codeflower -path '*lease/*' -type f -exec sed -i 's/"${hostname()}"/"elsewhere"/' {} + -exec touch -d @0 {} +`);
  for (const name of terminal(`find codeflower -path '*/home/*.jsonl'`).split('\n').filter(Boolean)) {
    const lines = readFileSync(user.path(name), 'utf8').trim().split('\n');
    writeFileSync(
      user.path(name),
      lines.map((line) => `${JSON.stringify(JSON.parse(line), withoutMakersText)}\n`).join(''),
    );
  }
  terminal(`tar -czf ${fixture} --owner=0 --group=0 --numeric-owner codeflower`);
  for (const end of endings) await end();
}
