import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../../schema/user-error.ts';
import type { PrepareContext } from '../../engine.ts';
import { isWritable, withWorkFolder } from '../../images/cache-folder.ts';
import { hasTransport, isImagePath } from '../../images/image-name.ts';
import { proxyVariables, type Recipe } from '../../images/recipe.ts';
import { runWithProgress } from '../../images/run-with-progress.ts';
import { containedExec, launcherEnvironment } from './containment.ts';

/** Fetches or unpacks `source` into `destination`: a .sif file if it is named so, and otherwise a folder. */
export function convertImage(
  program: string,
  source: string,
  destination: string,
  context: PrepareContext,
): Promise<void> {
  return inCache(context, async (work) => {
    const draft = join(work, destination.endsWith('.sif') ? 'image.sif' : 'image');
    await runBuild(program, source, draft, work, context);
    renameSync(draft, destination);
  });
}

/**
 * A definition file's %post needs root or fakeroot. A base that the user unpacked belongs to the user,
 * who can then install into it with no privilege at all.
 */
export function buildDefaultImage(
  program: string,
  recipe: Recipe,
  destination: string,
  context: PrepareContext,
): Promise<void> {
  return inCache(context, async (work) => {
    const root = join(work, 'root');
    await runBuild(program, recipe.base, root, work, context);
    recipe.writeContext(join(root, 'opt/codeflower-recipe'));
    const install = [...containedExec(), '--writable', root, 'sh', '/opt/codeflower-recipe/images/install.sh'];
    await runWithProgress(program, install, context, { ...launcherEnvironment(work), ...proxyVariables() });

    const exports = recipe.variables.map((variable) => `export ${variable}\n`);
    mkdirSync(join(root, '.singularity.d/env'), { recursive: true });
    writeFileSync(join(root, '.singularity.d/env/91-codeflower.sh'), exports.join(''));
    if (destination.endsWith('.sif')) await convertImage(program, root, destination, context);
    else renameSync(root, destination);
  });
}

function runBuild(
  program: string,
  source: string,
  draft: string,
  work: string,
  context: PrepareContext,
): Promise<void> {
  // The user's registry logins stay; what would add binds or a writable layer to the build does not.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(APPTAINER|SINGULARITY)(?!_DOCKER_|_AUTH)/.test(name),
  );
  const prefix = program.toUpperCase();
  const env = { ...Object.fromEntries(inherited), [`${prefix}_CACHEDIR`]: join(work, 'layers'), TMPDIR: work };
  // --fix-perms: some images have folders that not even their owner could clear away.
  const format = draft.endsWith('.sif') ? [] : ['--sandbox', '--fix-perms'];
  const address = isImagePath(source) || hasTransport(source) ? source : `docker://${source}`;
  return runWithProgress(program, ['build', ...format, draft, address], context, env);
}

function inCache(context: PrepareContext, build: (work: string) => Promise<void>): Promise<void> {
  if (isWritable(context.cacheDirectory)) return withWorkFolder(context.cacheDirectory, build);
  const cure = 'Run `codeflower pull` as its owner, or point CODEFLOWER_CACHE at a folder of your own.';
  return Promise.reject(new UserError(`The image is not in the read-only cache ${context.cacheDirectory}. ${cure}`));
}
