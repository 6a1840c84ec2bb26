import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { interleave, median } from './interleave.ts';

export interface Case {
  /** What follows `node`. */
  words: string[];
  /** Written to its standard input, which stays open. */
  input?: string;
  /** A run counts only if its output passes. */
  isRight(output: string): boolean;
  /** Timed until its output is right, as it does not end by itself. */
  isEndless?: boolean;
}

export const emptyNode: Case = { words: ['-e', ''], isRight: (output) => output === '' };

/** The median of each case, in seconds, after one run to warm up. */
export async function timeCommands(cases: Case[], passes: number, home: string): Promise<(number | undefined)[]> {
  for (const each of cases) await secondsOf(each, home);
  const samples = await interleave(cases, passes, async (each) => ({ each, seconds: await secondsOf(each, home) }));
  return cases.map((wanted) => median(samples.filter(({ each }) => each === wanted).map(({ seconds }) => seconds)));
}

async function secondsOf({ words, input, isRight, isEndless }: Case, home: string): Promise<number> {
  const start = performance.now();
  const child = spawn(process.execPath, words, {
    env: { HOME: home },
    stdio: [input ? 'pipe' : 'ignore', 'pipe', 'ignore'],
    timeout: 30_000,
  });
  child.stdin?.write(input);
  let output = '';
  let end: number | undefined;
  child.stdout?.setEncoding('utf8').on('data', (text) => {
    output += text;
    if (!isEndless || !isRight(output)) return;
    end ??= performance.now();
    child.kill();
  });
  const [code] = await once(child, 'close');
  end ??= performance.now();
  if ((!isEndless && code !== 0) || !isRight(output)) throw new Error(`node ${words.join(' ')} did not do its work.`);
  return (end - start) / 1000;
}
