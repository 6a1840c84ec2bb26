import { join } from 'node:path';
import type { PrepareContext } from '../../engine.ts';
import { withWorkFolder } from '../../images/cache-folder.ts';
import { registryOf } from '../../images/image-name.ts';
import type { ImageStore } from '../../images/obtain-image.ts';
import { dockerfile, type Recipe } from '../../images/recipe.ts';
import { runWithProgress } from '../../images/run-with-progress.ts';
import { askProgram } from '../ask-program.ts';

export function podmanImages(context: PrepareContext): ImageStore {
  const find = (name: string): Promise<string | undefined> =>
    askProgram('podman', ['image', 'inspect', '--format={{.Id}}', '--', name]).catch(() => undefined);

  // A short name means what it means to Docker. Podman would refuse it, or ask which registry.
  const pull = (name: string): Promise<void> =>
    runWithProgress('podman', ['pull', '--', registryOf(name) ? name : `docker.io/${name}`], context);

  async function build(recipe: Recipe): Promise<void> {
    if (!(await find(recipe.base))) await pull(recipe.base);
    await withWorkFolder(context.cacheDirectory, async (folder) => {
      await recipe.writeContext(folder);
      const options = [`--tag=${recipe.name}`, `--build-arg=BASE=${recipe.base}`, '--network=host', '--layers=false'];
      return runWithProgress('podman', ['build', ...options, `--file=${join(folder, dockerfile)}`, folder], context);
    });
  }
  return { engine: 'Podman', find, pull, build };
}
