import * as z from 'zod/mini';
import { registryOf } from '../../images/image-name.ts';
import { readClientConfig } from './client-config.ts';

export type RegistryLogin = { serveraddress: string } & (
  | { username: string; password: string }
  | { identitytoken: string }
);

const dockerHub = 'https://index.docker.io/v1/';
const answerSchema = z.object({ Username: z.string(), Secret: z.string() });

/** What `docker login` stored for the image's registry. The daemon has no logins: each client sends its own. */
export async function registryLogin(image: string, signal: AbortSignal): Promise<RegistryLogin | undefined> {
  const registry = registryOf(image) ?? 'docker.io';
  const serveraddress = ['docker.io', 'index.docker.io'].includes(registry) ? dockerHub : registry;
  const config = readClientConfig();
  const store = config.credHelpers?.[serveraddress] ?? config.credsStore;
  if (store) return askStore(store, serveraddress, signal);

  const entry = Object.entries(config.auths ?? {}).find(([key]) => hostOf(key) === hostOf(serveraddress))?.[1];
  if (entry?.identitytoken) return { serveraddress, identitytoken: entry.identitytoken };
  if (!entry?.auth) return undefined;
  const [username = '', ...password] = Buffer.from(entry.auth, 'base64').toString().split(':');
  return { serveraddress, username, password: password.join(':') };
}

async function askStore(store: string, serveraddress: string, signal: AbortSignal): Promise<RegistryLogin | undefined> {
  const { execa } = await import('execa');
  try {
    const { stdout } = await execa(`docker-credential-${store}`, ['get'], {
      input: serveraddress,
      cancelSignal: signal,
    });
    const { Username: username, Secret: secret } = answerSchema.parse(JSON.parse(stdout));
    return { serveraddress, ...(username === '<token>' ? { identitytoken: secret } : { username, password: secret }) };
  } catch {
    // No login there: a public image needs none.
    return undefined;
  }
}

function hostOf(address: string): string | undefined {
  return address.replace(/^https?:\/\//, '').split('/')[0];
}
