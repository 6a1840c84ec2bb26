import type { PrepareContext } from '../engine.ts';
import { measuring } from './measuring.ts';

/** Runs a pull or a build in exactly `env`, and shows its lines. Rejects with the last of them. */
export async function runWithProgress(
  program: string,
  args: string[],
  context: PrepareContext,
  env: NodeJS.ProcessEnv = process.env,
): Promise<void> {
  const { execa } = await import('execa');
  const options = { env, extendEnv: false, cancelSignal: context.signal, buffer: false, reject: false };
  const child = execa(program, args, { ...options, stdin: 'ignore', all: true });
  let last: string[] = [];
  await measuring('Preparing the image', context, async (noteLine) => {
    for await (const line of child.iterable({ from: 'all' })) {
      if (!line.trim()) continue;
      context.progress(line);
      noteLine(line);
      last = [...last.slice(-4), line];
    }
  });
  const result = await child;
  if (result.failed) throw new Error(last.join('\n') || result.shortMessage);
}
