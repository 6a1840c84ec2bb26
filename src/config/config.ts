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
  return {
    ...settings,
    directory,
    file,
    cacheDirectory: CODEFLOWER_CACHE
      ? userPath(CODEFLOWER_CACHE)
      : userPath(settings.cache_dir ?? '~/.cache/codeflower', directory),
    projectsDirectory: userPath(settings.projects_dir ?? defaultProjectsDirectory, directory),
  };
}

export async function parseConfig(text: string, file: string): Promise<ConfigFile> {
  const [{ parseYaml }, { configSchema }] = await Promise.all([
    import('../text/yaml-text.ts'),
    import('./config-schema.ts'),
  ]);
  // The failsafe schema keeps `1.10`, `007` and `True` as written.
  const value = parseYaml(text, file, {
    schema: 'failsafe',
    customTags: ['null'],
    shape: configSchema,
    holdsSecrets: true,
  });
  const parsed = configSchema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new UserError(`${file}: ${issue?.path.join('.') || 'the file'} ${issue?.message}`);
}
