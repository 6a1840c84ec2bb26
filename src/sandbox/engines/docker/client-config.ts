import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod/mini';

const configSchema = z.partial(
  z.object({
    currentContext: z.string(),
    credsStore: z.string(),
    credHelpers: z.record(z.string(), z.string()),
    auths: z.record(z.string(), z.partial(z.object({ auth: z.string(), identitytoken: z.string() }))),
  }),
);

/** The `docker` command's config.json. Like that command, this goes on without one that it cannot read. */
export function readClientConfig(): z.infer<typeof configSchema> {
  try {
    return configSchema.parse(JSON.parse(readFileSync(join(clientFolder(), 'config.json'), 'utf8')));
  } catch {
    return {};
  }
}

export function clientFolder(): string {
  return process.env.DOCKER_CONFIG || join(homedir(), '.docker');
}
