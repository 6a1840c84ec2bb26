import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import type Docker from 'dockerode';
import * as z from 'zod/mini';
import { messageOf, UserError } from '../../../schema/user-error.ts';
import type { PrepareContext } from '../../engine.ts';
import { withWorkFolder } from '../../images/cache-folder.ts';
import { measuring } from '../../images/measuring.ts';
import type { ImageStore } from '../../images/obtain-image.ts';
import { dockerfile, proxyVariables, type Recipe } from '../../images/recipe.ts';
import { registryLogin } from './registry-login.ts';

const barTitle = 'Preparing the image';
const imageSchema = z.object({ Id: z.string() });
const missingSchema = z.object({ statusCode: z.literal(404) });
const eventSchema = z.partial(
  z.object({
    error: z.string(),
    stream: z.string(),
    status: z.string(),
    id: z.string(),
    progress: z.string(),
    progressDetail: z.partial(z.object({ current: z.number(), total: z.number() })),
  }),
);

export function dockerImages(docker: Docker, context: PrepareContext): ImageStore {
  async function find(name: string): Promise<string | undefined> {
    try {
      return imageSchema.parse(await docker.getImage(encodeURI(name)).inspect()).Id;
    } catch (error) {
      if (missingSchema.safeParse(error).success) return undefined;
      throw new UserError(`Docker cannot look up the image ${name}: ${messageOf(error).trim()}. Check its name.`);
    }
  }

  async function pull(name: string): Promise<void> {
    const authconfig = await registryLogin(name, context.signal);
    await follow(await docker.pull(name, { authconfig, abortSignal: context.signal }), context);
  }

  async function build(recipe: Recipe): Promise<void> {
    if (!(await find(recipe.base))) await pull(recipe.base);
    const { pack } = await import('tar-fs');
    await withWorkFolder(context.cacheDirectory, async (folder) => {
      await recipe.writeContext(folder);
      const events = await docker.buildImage(Readable.from(pack(folder)), {
        t: recipe.name,
        dockerfile,
        buildargs: { ...proxyVariables(), BASE: recipe.base },
        networkmode: 'host',
        forcerm: true,
        abortSignal: context.signal,
      });
      await follow(events, context);
    });
  }
  return { engine: 'Docker', find, pull, build };
}

/** A failed pull or build step is an event in a successful response. */
function follow(input: NodeJS.ReadableStream, context: PrepareContext): Promise<void> {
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
    if (event.error) throw new Error([...last, event.error].join('\n'));
    if (event.status === 'Downloading' && event.progressDetail) {
      layers.set(event.id, event.progressDetail);
      context.measure?.(barTitle, { done: sum('current'), total: sum('total') });
    }
    if (event.progress) continue;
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
