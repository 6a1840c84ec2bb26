import type { PrepareContext } from '../engine.ts';

export const barTitle = 'Preparing the image';

/**
 * Keeps a bar up while a pull or a build runs. It follows a build's steps, which Docker and Podman number alike.
 * `work` shows each line of output, and has the last few at hand to explain a failure.
 */
export async function withProgress(
  context: PrepareContext,
  work: (show: (line: string) => void, lastLines: string[]) => Promise<void>,
): Promise<void> {
  const lastLines: string[] = [];
  const show = (line: string): void => {
    if (!line.trim()) return;
    context.progress(line);
    if (lastLines.push(line) > 5) lastLines.shift();
    const [, step, total] = /^step (\d+)\/(\d+)/i.exec(line) ?? [];
    if (step) context.measure?.(barTitle, { done: Number(step) - 1, total: Number(total), unit: 'steps' });
  };
  context.measure?.(barTitle, {});
  await work(show, lastLines).finally(() => context.measure?.(barTitle, undefined));
}

/** Runs a program that pulls or builds, in exactly `env`. Rejects with its last lines. */
export function runWithProgress(
  program: string,
  args: string[],
  context: PrepareContext,
  env = process.env,
): Promise<void> {
  return withProgress(context, async (show, lastLines) => {
    const { execa } = await import('execa');
    const options = { env, extendEnv: false, cancelSignal: context.signal, buffer: false, reject: false };
    const child = execa(program, args, { ...options, stdin: 'ignore', all: true });
    for await (const line of child.iterable({ from: 'all' })) show(line);
    const result = await child;
    if (result.failed) throw new Error(lastLines.join('\n') || result.shortMessage);
  });
}
