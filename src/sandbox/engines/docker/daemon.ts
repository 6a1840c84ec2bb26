import * as z from 'zod/mini';
import { codeOf, messageOf, UserError } from '../../../text/user-error.ts';
import type { ContainerHost } from '../container.ts';
import type { Endpoint } from './endpoint.ts';

const infoSchema = z.object({
  ServerVersion: z.string(),
  NCPU: z.number(),
  MemTotal: z.number(),
  MemoryLimit: z.boolean(),
  CpuCfsQuota: z.boolean(),
  SecurityOptions: z.nullable(z.array(z.string())),
  BuildahVersion: z.optional(z.string()),
});

export async function describeDaemon(endpoint: Endpoint, asking: Promise<unknown>): Promise<ContainerHost> {
  const answer = await asking.catch((error: unknown) => {
    throw new UserError(
      codeOf(error) === 'EACCES'
        ? `you may not use ${endpoint.address}. Join the group "docker", or set up rootless Docker.`
        : `the daemon at ${endpoint.address} does not answer (${messageOf(error).trim()}). Start it.`,
    );
  });
  const info = infoSchema.safeParse(answer).data;
  if (!info) throw new UserError(`${endpoint.address} is not a Docker daemon. Check DOCKER_HOST.`);
  if (info.BuildahVersion) throw new UserError(`${endpoint.address} is Podman's socket. Use --engine podman.`);

  // Docker Desktop for Linux shares the user's files as root's, just as a rootless daemon does.
  const isLinuxDesktop = process.platform === 'linux' && endpoint.address.includes('/.docker/desktop/');
  const isRootless = isLinuxDesktop || (info.SecurityOptions?.includes('name=rootless') ?? false);
  return {
    description: `Docker ${info.ServerVersion}${isRootless ? ' (rootless)' : ''}`,
    isRootless,
    keepsGroups: !isRootless,
    cpus: info.NCPU,
    memoryBytes: info.MemTotal,
    enforces: { cpus: info.CpuCfsQuota, memory: info.MemoryLimit },
  };
}
