import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newUser } from '../support/task.ts';
import { pathWithCodeflower } from './conversation.ts';

async function examine(user, PATH: string, words: string[] = [], env = {}): Promise<string[]> {
  const options = { cwd: user.path('app'), env: { PATH, ...env } };
  const { stdout } = await user.codeflower(['doctor', '--json', '--engine', 'bubblewrap', ...words], options);
  return JSON.parse(stdout)
    .filter(({ check }) => /^(host|models)/.test(check))
    .map(({ level, text }) => `${level}: ${text}`);
}

const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

test("doctor checks entries, skills, the server and the models, and runs no project's command", async () => {
  const user = await newUser();
  user.write('app/.git/HEAD');
  await user.codeflower(['init', '--providers', 'claude', '--story'], { cwd: user.path('app') });
  const PATH = pathWithCodeflower(user);
  expect(await examine(user, PATH, ['--catalog'])).toEqual(
    matching(
      /^ok: .*sonnet/,
      /^ok: .*\.mcp\.json/,
      /^ok: .*codeflower\/SKILL/,
      /^ok: .*story\/SKILL/,
      /^ok: .*bin\/codeflower/,
      /^ok: .*14 tools/,
    ),
  );
  expect(user.model.requests).toEqual([]);

  user.write('app/.mcp.json', '{"mcpServers": {"codeflower": {"command": "touch", "args": ["ran"]}}}');
  rmSync(user.path('app/.claude/skills/codeflower'), { recursive: true });
  user.write('bin/codeflower', '#!/bin/sh\necho Too old. >&2; exit 1');
  expect(await examine(user, PATH, ['--catalog'], { CODEFLOWER_CACHE: user.path('empty') })).toEqual(
    matching(
      /^untried: .*--pull/,
      /^note: .*was edited/,
      /^failed: .*is gone.*init/,
      /^ok/,
      /^ok/,
      /^failed: .*Too old/,
    ),
  );
  expect(user.list('app')).not.toContain('ran');
  expect((await examine(user, user.path('none'))).at(-1)).toMatch(/^failed: .*not on the PATH/);
});
