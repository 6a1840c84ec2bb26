import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { messageOf, UserError } from '../../../text/user-error.ts';
import type { Image, ImageRequest, PrepareContext } from '../../engine.ts';
import { isImagePath } from '../../images/image-name.ts';
import { findOrMake, type ImageStore, obtainImage } from '../../images/obtain-image.ts';
import { digest } from '../../images/recipe.ts';
import { buildDefaultImage, convertImage } from './build.ts';
import { findFuseProblem } from './fuse.ts';

export async function findApptainerImage(
  program: string,
  request: ImageRequest,
  context: PrepareContext,
): Promise<Pick<Image, 'name' | 'reference' | 'id'>> {
  const { name, reference } =
    request.kind === 'named' && isImagePath(request.name)
      ? { name: request.name, reference: existingPath(request.name) }
      : await obtainImage(cachedImages(program, context), request, context);
  const file = statSync(reference);
  const id = digest([reference, file.size, file.mtimeMs]);
  if (file.isDirectory()) return { name, reference, id };
  const unpacked = join(context.cacheDirectory, 'images', `unpacked-${id}`);
  if (existsSync(unpacked)) return { name, reference: unpacked, id };
  const problem = await findFuseProblem(program, context);
  if (!problem) return { name, reference, id };

  // Apptainer itself would unpack the file at every start, or hang.
  const unpack = async (): Promise<void> => {
    context.progress(`Unpacking ${name} into the cache, because FUSE does not work here: ${problem}`);
    await convertImage(program, reference, unpacked, context).catch((error: unknown) => {
      context.signal.throwIfAborted();
      if (error instanceof UserError) throw error;
      throw new UserError(
        `Apptainer could not unpack ${name}: ${messageOf(error)}\nCheck that it is a whole .sif file.`,
      );
    });
  };
  return { name, id, reference: await findOrMake(unpacked, async () => [unpacked].find(existsSync), unpack, context) };
}

function cachedImages(program: string, context: PrepareContext): ImageStore {
  const folderOf = (name: string): string =>
    join(context.cacheDirectory, 'images', `${name.replace(/[^\w.-]+/g, '_').slice(-80)}-${digest([name])}`);
  // One file is far kinder to a cluster's file system than a folder of many thousands.
  const destination = async (name: string): Promise<string> =>
    folderOf(name) + ((await findFuseProblem(program, context)) ? '' : '.sif');
  return {
    engine: 'Apptainer',
    find: async (name) => [`${folderOf(name)}.sif`, folderOf(name)].find(existsSync),
    pull: async (name) => convertImage(program, name, await destination(name), context),
    build: async (recipe) => buildDefaultImage(program, recipe, await destination(recipe.name), context),
  };
}

function existingPath(name: string): string {
  const path = name.replace(/^~(?=\/)/, homedir);
  if (!existsSync(path)) throw new UserError(`The image ${name} does not exist. Give a .sif file or an image folder.`);
  return realpathSync(path);
}
