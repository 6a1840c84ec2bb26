import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { UserError } from '../../../text/user-error.ts';
import { clientFolder, readClientConfig } from './client-config.ts';

export type Endpoint = { address: string } & ({ socketPath: string } | { host: string; port: string });

const contextSchema = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

/** The daemon that the `docker` command would use, if that is on this machine. */
export function findEndpoint(): Endpoint {
  const address = process.env.DOCKER_HOST || contextAddress() || defaultAddress();
  if (address.startsWith('unix://')) return { address, socketPath: address.slice('unix://'.length) };
  const [, host, port = '2375'] = /^(?:tcp:\/\/)?(localhost|127\.[\d.]+)(?::(\d+))?\/?$/.exec(address) ?? [];
  if (host) return { address, host, port };
  throw new UserError(
    `${address} is not on this machine, so it cannot mount your folders. ` +
      'Unset DOCKER_HOST, run `docker context use default`, or run codeflower on that machine.',
  );
}

function contextAddress(): string | undefined {
  const name = process.env.DOCKER_CONTEXT || readClientConfig().currentContext;
  if (!name || name === 'default') return undefined;
  const file = join(clientFolder(), 'contexts', 'meta', createHash('sha256').update(name).digest('hex'), 'meta.json');
  try {
    return contextSchema.parse(JSON.parse(readFileSync(file, 'utf8'))).Endpoints.docker.Host;
  } catch {
    throw new UserError(`the context "${name}" cannot be read. Choose one from \`docker context ls\`.`);
  }
}

function defaultAddress(): string {
  const system = '/var/run/docker.sock';
  const rootless = join(process.env.XDG_RUNTIME_DIR ?? '/run', 'docker.sock');
  const desktop = join(homedir(), '.docker', 'run', 'docker.sock');
  return `unix://${[system, rootless, desktop].find(existsSync) ?? system}`;
}
