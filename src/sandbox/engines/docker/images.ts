import { Readable } from 'node:stream';
import * as z from 'zod/mini';
import { messageOf, UserError } from '../../../text/user-error.ts';
import type { PrepareContext } from '../../engine.ts';
import { withWorkFolder } from '../../images/cache-folder.ts';
import type { ImageStore } from '../../images/obtain-image.ts';
import { dockerfile, proxyVariables, type Recipe } from '../../images/recipe.ts';
import { DaemonError, type DockerApi } from './api.ts';
import { followProgress } from './follow-progress.ts';
import { registryLogin } from './registry-login.ts';

const imageSchema = z.object({ Id: z.string() });

export function dockerImages(docker: DockerApi, context: PrepareContext): ImageStore {
  async function find(name: string): Promise<string | undefined> {
    try {
      return imageSchema.parse(await docker.call('GET', `/images/${encodeURI(name)}/json`)).Id;
    } catch (error) {
      if (error instanceof DaemonError && error.status === 404) return undefined;
      throw new UserError(`Docker cannot look up the image ${name}: ${messageOf(error).trim()}. Check its name.`);
    }
  }

  async function pull(name: string): Promise<void> {
    const login = await registryLogin(name, context.signal);
    // Without a tag or a digest, the daemon would pull every tag.
    const fromImage = /:[^/]*$/.test(name) ? name : `${name}:latest`;
    // It wants the URL-safe alphabet with padding, which Node's base64url leaves out.
    const encoded = Buffer.from(JSON.stringify(login ?? {})).toString('base64');
    const headers = { 'x-registry-auth': encoded.replaceAll('+', '-').replaceAll('/', '_') };
    const events = await docker.stream('POST', '/images/create', {
      query: { fromImage },
      headers,
      signal: context.signal,
    });
    await followProgress(events, context);
  }

  async function build(recipe: Recipe): Promise<void> {
    if (!(await find(recipe.base))) await pull(recipe.base);
    const { pack } = await import('tar-fs');
    await withWorkFolder(context.cacheDirectory, async (folder) => {
      await recipe.writeContext(folder);
      const events = await docker.stream('POST', '/build', {
        query: {
          t: recipe.name,
          dockerfile,
          buildargs: JSON.stringify({ ...proxyVariables(), BASE: recipe.base }),
          networkmode: 'host',
          forcerm: 'true',
        },
        headers: { 'content-type': 'application/x-tar' },
        body: Readable.from(pack(folder)),
        signal: context.signal,
      });
      await followProgress(events, context);
    });
  }
  return { engine: 'Docker', find, pull, build };
}
