import type { PrepareContext } from '../engine.ts';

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
