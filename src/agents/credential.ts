import type { Config } from '../config/config.ts';
import type { AgentConfig } from '../config/config-schema.ts';
import { readTextFile } from '../config/text-file.ts';
import { userPath } from '../config/user-path.ts';
import type { SecretSource } from '../network/secret-source.ts';
import { within } from '../schema/awake-timer.ts';
import { outcomes } from '../schema/outcome.ts';
import { messageOf, UserError } from '../schema/user-error.ts';
import type { ModelService } from './agent.ts';

const oneWord = /^[!-~]+$/;

export interface Credential {
  /** As it was at the start. */
  secret: string;
  secrets: SecretSource;
  /** For people. */
  source: string;
  /** Where the agent expects a secret of this kind. */
  variable: string;
  url: URL;
}

/** The config comes first, so that a stray exported key never pays in place of the one that was chosen. */
export async function findCredential(id: string, service: ModelService, config: Config): Promise<Credential> {
  const settings = config.agents?.[id] ?? {};
  const configured = await configuredSecret(`agents.${id}`, settings, config);
  const exported = service.keyVariables.find((name) => process.env[name]?.trim());
  const found = configured ?? (exported && { source: `$${exported}`, secret: process.env[exported] });
  if (!found) {
    const keyless = settings.base_url ? ' For a server that needs no key, set api_key: none there.' : '';
    throw notSignedIn(
      `No credential for ${id}. Run "export ${service.keyVariables[0]}=YOUR_KEY", or set agents.${id}.api_key_file in ${config.file}.${keyless}`,
    );
  }
  const { source } = found;
  const secret = found.secret?.trim() ?? '';
  if (!oneWord.test(secret))
    throw notSignedIn(`The credential in ${source} is ${secret ? 'not one word' : 'empty'}. Put only the key there.`);
  const byName = service.keyVariables.find((name) => source === `$${name}`);
  const [, byPrefix] = Object.entries(service.keyPrefixes ?? {}).find(([prefix]) => secret.startsWith(prefix)) ?? [];
  // An exported address goes with an exported key. A configured key is not sent to a stray address.
  const exportedUrl = service.urlVariable && (!configured || byName) ? process.env[service.urlVariable] : undefined;
  const url = URL.parse(settings.base_url ?? (exportedUrl || service.defaultUrl));
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UserError(`$${service.urlVariable} must be an address that starts with http:// or https://.`);
  }
  const reread = async (): Promise<string | undefined> =>
    (await configuredSecret(`agents.${id}`, settings, config))?.secret;
  return {
    secret,
    secrets: rereadOnRefusal(secret, reread),
    source,
    variable: byPrefix ?? byName ?? service.keyVariables[0],
    url,
  };
}

/** A key from a file or a command may be short-lived. Requests that are refused together share one new reading. */
function rereadOnRefusal(first: string, reread: () => Promise<string | undefined>): SecretSource {
  let secret = first;
  let reading: Promise<string | undefined> | undefined;
  return {
    current: async () => secret,
    async renew(refused) {
      if (refused !== secret) return true;
      reading ??= within(8_000, reread()).catch(() => undefined);
      const fresh = (await reading)?.trim() ?? '';
      reading = undefined;
      if (oneWord.test(fresh)) secret = fresh;
      return secret !== refused;
    },
  };
}

async function configuredSecret(
  section: string,
  { api_key, api_key_env, api_key_file, api_key_command }: AgentConfig,
  config: Config,
): Promise<{ source: string; secret: string | undefined } | undefined> {
  try {
    if (api_key_env) return { source: `$${api_key_env}`, secret: process.env[api_key_env] };
    if (api_key_file) {
      const source = userPath(api_key_file, config.directory);
      return { source, secret: await readTextFile(source, `${section}.api_key_file`) };
    }
    if (api_key_command)
      return { source: `${section}.api_key_command`, secret: await outputOf(section, api_key_command) };
    return api_key === undefined ? undefined : { source: `${section}.api_key`, secret: api_key };
  } catch (error) {
    throw notSignedIn(messageOf(error));
  }
}

async function outputOf(section: string, command: string): Promise<string> {
  const { execa } = await import('execa');
  const running = execa(command, { shell: true, stdin: 'ignore', stderr: 'inherit', reject: false });
  // execa's own timeout would wait for the shell's children, which hold the pipe.
  const result = await within(60_000, running);
  if (result && !result.failed) return result.stdout;
  running.kill();
  running.stdout.destroy();
  const problem = result ? `ended with status ${result.exitCode}` : 'gave no key in a minute';
  throw new Error(`${section}.api_key_command ${problem}. Run it by hand to see why.`);
}

function notSignedIn(message: string): UserError {
  return new UserError(message, outcomes.not_signed_in.exitCode);
}
