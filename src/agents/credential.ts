import { existsSync } from 'node:fs';
import type { Config } from '../config/config.ts';
import type { SecretSource } from '../network/secret-source.ts';
import { outcomes } from '../schema/outcome.ts';
import { messageOf, UserError } from '../text/user-error.ts';
import type { ModelService, Subscription } from './agent.ts';
import { configuredKey, type FoundKey, keySetting } from './configured-key.ts';
import { type Key, plainKey, rereadOnRefusal } from './key.ts';
import { loginFile } from './login/location.ts';

export interface Credential {
  /** As it was at the start. */
  secret: string;
  secrets: SecretSource;
  /** For people. */
  source: string;
  /** Where the agent expects a secret of this kind. */
  variable: string;
  url: URL;
  /** What to do when the service refuses it. */
  cure?: string | undefined;
  reshape?: Subscription['reshape'];
  /** For a login: the config folder or the project that has it. */
  loginFolder?: string;
}

/** There is no credential, and a sign-in would give one. */
export class NoLoginError extends UserError {
  readonly agentId: string;

  constructor(message: string, agentId: string) {
    super(message, outcomes.not_signed_in.exitCode);
    this.agentId = agentId;
  }
}

/** The config, then the stored login, then the environment: a stray exported key never pays in place of what was chosen. */
export async function findCredential(
  id: string,
  service: ModelService,
  config: Config,
  project: string,
): Promise<Credential> {
  const { subscription } = service;
  const folder =
    subscription &&
    !settingOverLogin(id, config) &&
    [project, config.directory].find((candidate) => existsSync(loginFile(candidate, id)));
  if (!folder) return keyCredential(id, service, config);
  const { loginCredential } = await import('./login/login-credential.ts');
  const command = `codeflower login ${id}${folder === config.directory ? '' : ` --state ${folder}`}`;
  return { ...loginCredential(loginFile(folder, id), subscription, command), loginFolder: folder };
}

/** A login is for its maker's service alone, so another address sets it aside too. */
export function settingOverLogin(id: string, config: Config): string | undefined {
  const settings = config.agents?.[id] ?? {};
  return keySetting(settings) ?? (settings.base_url && 'base_url');
}

export function notSignedIn(message: string): UserError {
  return new UserError(message, outcomes.not_signed_in.exitCode);
}

async function keyCredential(id: string, service: ModelService, config: Config): Promise<Credential> {
  const { cloud, keyVariables } = service;
  const configured = await configuredKey(id, config).catch((error: unknown) => {
    throw notSignedIn(messageOf(error));
  });
  const found = configured ?? exportedKey(service);
  if (!found) {
    const message = `No credential for ${id}. ${waysToPay(id, service, config)}`;
    throw service.subscription && !settingOverLogin(id, config) ? new NoLoginError(message, id) : notSignedIn(message);
  }
  const { source, text } = found;
  const byName = keyVariables.find((name) => source === `$${name}`);
  // An exported address goes with an exported key. A configured key is not sent to a stray address.
  const exportedUrl = service.urlVariable && (!configured || byName) ? process.env[service.urlVariable] : undefined;
  const url = URL.parse(config.agents?.[id]?.base_url ?? (exportedUrl || service.defaultUrl));
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UserError(`$${service.urlVariable} must be an address that starts with http:// or https://.`);
  }
  const parse = async (given: string): Promise<Key | undefined> => (cloud?.parseKey ?? plainKey)(given, url);
  const key = await parse(text);
  if (!key)
    throw notSignedIn(`The credential in ${source} is ${text ? 'not one word' : 'empty'}. Put only the key there.`);
  const [, byPrefix] = Object.entries(service.keyPrefixes ?? {}).find(([prefix]) => text.startsWith(prefix)) ?? [];
  const reread = async (): Promise<Key | undefined> => parse((await configuredKey(id, config))?.text ?? '');
  return {
    secret: key.signingKey ?? key.token,
    // A cloud's token expires as a matter of course, and its command can be slow. Elsewhere a refusal is mostly final.
    secrets: rereadOnRefusal(key, reread, cloud ? 60_000 : 8_000),
    source,
    variable: cloud?.variable ?? byPrefix ?? byName ?? keyVariables[0],
    url,
  };
}

function exportedKey({ keyVariables, cloud }: ModelService): FoundKey | undefined {
  const name = keyVariables.find((candidate) => process.env[candidate]?.trim());
  return name ? { source: `$${name}`, text: process.env[name]?.trim() ?? '' } : cloud?.exportedKey?.();
}

function waysToPay(id: string, { cloud, subscription, keyVariables }: ModelService, config: Config): string {
  const exporting = `"export ${keyVariables[0]}=YOUR_KEY"`;
  if (cloud) return `Set agents.${id}.api_key_command to "${cloud.keyCommand}" in ${config.file}, or run ${exporting}.`;
  const hasAddress = config.agents?.[id]?.base_url;
  const signingIn = subscription && !hasAddress ? `"codeflower login ${id}" or ` : '';
  const keyless = hasAddress ? ' For a server that needs no key, set api_key: none there.' : '';
  return `Run ${signingIn}${exporting}, or set agents.${id}.api_key_file in ${config.file}.${keyless}`;
}
