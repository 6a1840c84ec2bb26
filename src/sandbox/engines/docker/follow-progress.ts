import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import type { PrepareContext } from '../../engine.ts';
import { measuring } from '../../images/progress.ts';

const barTitle = 'Preparing the image';
const eventSchema = z.partial(
  z.object({
    // Docker has deprecated `error` and `progress` in favour of their details.
    error: z.string(),
    errorDetail: z.partial(z.object({ message: z.string() })),
    stream: z.string(),
    status: z.string(),
    id: z.string(),
    progressDetail: z.partial(z.object({ current: z.number(), total: z.number() })),
  }),
);

/** A failed pull or build step is an event in a successful response. */
export function followProgress(input: NodeJS.ReadableStream, context: PrepareContext): Promise<void> {
  return measuring(barTitle, context, (noteLine) => readEvents(input, context, noteLine));
}

async function readEvents(
  input: NodeJS.ReadableStream,
  context: PrepareContext,
  noteLine: (line: string) => void,
): Promise<void> {
  let last: string[] = [];
  const layers = new Map<string | undefined, { current?: number | undefined; total?: number | undefined }>();
  const sum = (field: 'current' | 'total'): number =>
    [...layers.values()].reduce((all, layer) => all + (layer[field] ?? 0), 0);
  for await (const line of createInterface({ input })) {
    const event = eventSchema.parse(JSON.parse(line));
    const problem = event.errorDetail?.message ?? event.error;
    if (problem) throw new Error([...last, problem].join('\n'));
    if (event.status === 'Downloading' && event.progressDetail) {
      layers.set(event.id, event.progressDetail);
      context.measure?.(barTitle, { done: sum('current'), total: sum('total') });
    }
    if (event.progressDetail?.current ?? event.progressDetail?.total) continue;
    const text = event.stream ?? [event.id, event.status].filter(Boolean).join(': ');
    for (const shown of stripVTControlCharacters(text)
      .split('\n')
      .filter((part) => part.trim())) {
      context.progress(shown);
      noteLine(shown);
      last = [...last.slice(-3), shown];
    }
  }
}
