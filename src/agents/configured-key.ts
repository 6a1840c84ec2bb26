import type { Config } from '../config/config.ts';
import type { AgentConfig } from '../config/config-schema.ts';
import { userPath } from '../paths/user-path.ts';
import { within } from '../streams/awake-timer.ts';
import { readTextFile } from '../text/text-file.ts';

export interface FoundKey {
  /** For people. */
  source: string;
  text: string;
}

const keySettings = ['api_key_env', 'api_key_file', 'api_key_command', 'api_key'] as const;

/** Reads the file, or runs the command, each time. */
export async function configuredKey(id: string, config: Config): Promise<FoundKey | undefined> {
  const settings = config.agents?.[id] ?? {};
  const setting = keySetting(settings);
  if (!setting) return undefined;
  const [name, value = ''] = [`agents.${id}.${setting}`, settings[setting]];
  if (setting === 'api_key_env') return { source: `$${value}`, text: process.env[value]?.trim() ?? '' };
  if (setting === 'api_key_file') {
    const source = userPath(value, config.directory);
    return { source, text: (await readTextFile(source, name)).trim() };
  }
  return { source: name, text: (setting === 'api_key' ? value : await outputOf(name, value, config.directory)).trim() };
}

export function keySetting(settings: AgentConfig): (typeof keySettings)[number] | undefined {
  return keySettings.find((name) => settings[name] !== undefined);
}

/** Not in the current folder: that may be the agent's, and `python -m` would import its files. */
async function outputOf(setting: string, command: string, cwd: string): Promise<string> {
  const { execa } = await import('execa');
  const running = execa(command, { shell: true, cwd, stdin: 'ignore', stderr: 'inherit', reject: false });
  // execa's own timeout would wait for the shell's children, which hold the pipe.
  const result = await within(60_000, running);
  if (result && !result.failed) return result.stdout;
  running.kill();
  running.stdout.destroy();
  const problem = result ? `ended with status ${result.exitCode}` : 'gave no key in a minute';
  throw new Error(`${setting} ${problem}. Run it by hand to see why.`);
}
