import { Readable } from 'node:stream';
import type Docker from 'dockerode';
import * as z from 'zod/mini';
import { messageOf, UserError } from '../../../text/user-error.ts';
import type { PrepareContext } from '../../engine.ts';
import { withWorkFolder } from '../../images/cache-folder.ts';
import type { ImageStore } from '../../images/obtain-image.ts';
import { dockerfile, proxyVariables, type Recipe } from '../../images/recipe.ts';
import { followProgress } from './follow-progress.ts';
import { registryLogin } from './registry-login.ts';

const imageSchema = z.object({ Id: z.string() });
const missingSchema = z.object({ statusCode: z.literal(404) });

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
    await followProgress(await docker.pull(name, { authconfig, abortSignal: context.signal }), context);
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
      await followProgress(events, context);
    });
  }
  return { engine: 'Docker', find, pull, build };
}
