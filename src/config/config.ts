import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { userPath } from '../paths/user-path.ts';
import { readTextFile } from '../text/text-file.ts';
import { UserError } from '../text/user-error.ts';
import type { ConfigFile } from './config-schema.ts';

export const defaultProjectsDirectory = '~/codeflower/projects';

export interface Config extends ConfigFile {
  directory: string;
  file: string;
  cacheDirectory: string;
  projectsDirectory: string;
}

export const usualConfig = '~/.codeflower';

export async function loadConfig(flag: string | undefined): Promise<Config> {
  const { CODEFLOWER_CONFIG, CODEFLOWER_CACHE } = process.env;
  const named = flag ?? (CODEFLOWER_CONFIG || undefined);
  const directory = userPath(named ?? usualConfig);
  if (named !== undefined && !statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UserError(`The config folder ${directory} is not a folder. Name the one that holds config.yaml.`);
  }
  const file = join(directory, 'config.yaml');
  const settings = existsSync(file) ? await parseConfig(await readTextFile(file, 'The config'), file) : {};
  const { agent = settings.agent, engine = settings.engine, image = settings.image } = settings.defaults ?? {};
  return {
    ...settings,
    agent,
    engine,
    image,
    directory,
    file,
    cacheDirectory: CODEFLOWER_CACHE
      ? userPath(CODEFLOWER_CACHE)
      : userPath(settings.cache_dir ?? '~/.cache/codeflower', directory),
    projectsDirectory: userPath(settings.projects_dir ?? defaultProjectsDirectory, directory),
  };
}

export async function parseConfig(text: string, file: string): Promise<ConfigFile> {
  const { configSchema, readSettings } = await import('./config-schema.ts');
  return readSettings(configSchema, text, file, true);
}
