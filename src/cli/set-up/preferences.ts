import { mkdirSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { chooseAgent } from '../../agents/catalog.ts';
import { type Config, loadConfig } from '../../config/config.ts';
import {
  type Preferences,
  personalFile,
  preferencesText,
  projectFile,
  readPreferences,
  readPreferencesFile,
} from '../../config/preferences.ts';
import { workTreeAround } from '../../git/repository.ts';
import { replaceFile } from '../../store/atomic-file.ts';
import { print, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { messageOf, UserError } from '../../text/user-error.ts';

interface PreferencesFlags {
  personal?: boolean;
  provider?: string;
  model?: string;
  effort?: string;
  preferredProvider?: string;
  clear?: true | 'model' | 'effort' | 'preferred-provider';
  json?: boolean;
  config?: string;
}

export async function preferencesCommand(flags: PreferencesFlags): Promise<void> {
  const config = await loadConfig(flags.config);
  const repository = flags.personal ? undefined : workTreeAround('.');
  if (flags.clear ?? flags.provider ?? flags.model ?? flags.effort ?? flags.preferredProvider) {
    if (!flags.personal && !repository)
      throw new UserError('This folder is not in a git repository. Go to one, or give --personal.');
    const file = repository ? projectFile(repository) : personalFile(config);
    save(file, await (flags.clear ? cleared : changed)(file, flags, config));
    if (!flags.json) print(`${flags.clear ? 'Cleared' : 'Saved'} in ${file}.`);
  }
  const preferences = await readPreferences(repository, config);
  if (flags.json) printJson(preferences);
  else print(describe(preferences));
}

async function changed(file: string, flags: PreferencesFlags, config: Config): Promise<Preferences> {
  const { provider, model, effort, preferredProvider } = flags;
  if (!provider !== !(model ?? effort))
    throw new UserError('Give --provider with --model or --effort, such as: --provider claude --effort high');
  const preferences = await readPreferencesFile(file, config);
  if (preferredProvider) preferences.preferredProvider = chooseAgent(preferredProvider, config, '--preferred-provider');
  if (provider) {
    const id = chooseAgent(provider, config, '--provider');
    preferences.providers[id] = { ...preferences.providers[id], ...(model && { model }), ...(effort && { effort }) };
  }
  return preferences;
}

/** To clear all, the file is not read, so that it may be damaged. */
async function cleared(file: string, { clear, provider }: PreferencesFlags, config: Config): Promise<Preferences> {
  if (clear === true && !provider) return { providers: {} };
  const preferences = await readPreferencesFile(file, config);
  if (clear === 'preferred-provider') return { providers: preferences.providers };
  const only = provider && chooseAgent(provider, config, '--provider');
  for (const [id, choice] of Object.entries(preferences.providers)) {
    if (only && only !== id) continue;
    if (clear !== 'effort') delete choice.model;
    if (clear !== 'model') delete choice.effort;
  }
  return preferences;
}

function save(file: string, preferences: Preferences): void {
  try {
    const text = preferencesText(preferences);
    if (text === undefined) rmSync(file, { force: true });
    else {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      replaceFile(file, text, { durable: true });
    }
  } catch (error) {
    throw new UserError(`${file} was not changed: ${messageOf(error)}. Mend that, and try again.`);
  }
}

function describe({ preferredProvider, providers }: Preferences): string {
  const rows = Object.entries(providers).map(([id, { model = '-', effort = '-' }]) => [id, model, effort]);
  const lines = [
    ...(preferredProvider ? [`Preferred provider: ${preferredProvider}`] : []),
    ...(rows.length > 0 ? [columns([['provider', 'model', 'effort'], ...rows], Infinity)] : []),
  ];
  return lines.join('\n') || 'No preference is set. "codeflower help preferences" says how to set one.';
}
