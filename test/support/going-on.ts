import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { run } from './scripted-model.ts';

/** One request that spends more than a budget of 50k tokens or $0.10. */
export const costly = run('true', { inputTokens: 60_000 });

/** The arguments that a shell gives to the command for going on that a person copies from this text. */
export function commandIn(text: string): string[] {
  const [, line] = /(?:Continue|[Gg]o on[^:\n]*|finish it): codeflower (.*)/.exec(text) ?? [];
  expect(line, text).toBeDefined();
  return execFileSync('sh', ['-c', `printf '%s\\n' ${line}`], { encoding: 'utf8' })
    .trimEnd()
    .split('\n');
}
