import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { textIn } from '../../../paths/look.ts';
import { parseJson } from '../../../text/json.ts';
import { UserError } from '../../../text/user-error.ts';

export type Endpoint = { address: string } & ({ socketPath: string } | { host: string; port: string });

const contextSchema = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

const configSchema = z.partial(
  z.object({
    currentContext: z.string(),
    credsStore: z.string(),
    credHelpers: z.record(z.string(), z.string()),
    auths: z.record(z.string(), z.partial(z.object({ auth: z.string(), identitytoken: z.string() }))),
  }),
);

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
  const context = contextSchema.safeParse(parseJson(textIn(file))).data;
  if (context) return context.Endpoints.docker.Host;
  throw new UserError(`the context "${name}" cannot be read. Choose one from \`docker context ls\`.`);
}

function defaultAddress(): string {
  const system = '/var/run/docker.sock';
  const rootless = join(process.env.XDG_RUNTIME_DIR ?? '/run', 'docker.sock');
  const desktop = join(homedir(), '.docker', 'run', 'docker.sock');
  return `unix://${[system, rootless, desktop].find(existsSync) ?? system}`;
}

/** The `docker` command's config.json. Like that command, this goes on without one that it cannot read. */
export function readClientConfig(): z.infer<typeof configSchema> {
  return configSchema.safeParse(parseJson(textIn(join(clientFolder(), 'config.json')))).data ?? {};
}

function clientFolder(): string {
  return process.env.DOCKER_CONFIG || join(homedir(), '.docker');
}
