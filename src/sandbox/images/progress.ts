import type { PrepareContext } from '../engine.ts';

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

/** Keeps a bar up while `work` runs. It follows the steps of a build, which Docker and Podman number alike. */
export async function measuring<Result>(
  title: string,
  context: PrepareContext,
  work: (noteLine: (line: string) => void) => Promise<Result>,
): Promise<Result> {
  context.measure?.(title, {});
  try {
    return await work((line) => {
      const [, step, total] = /^step (\d+)\/(\d+)/i.exec(line) ?? [];
      if (step) context.measure?.(title, { done: Number(step) - 1, total: Number(total), unit: 'steps' });
    });
  } finally {
    context.measure?.(title, undefined);
  }
}
