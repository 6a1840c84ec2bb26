import * as z from 'zod/mini';
import { codeOf, messageOf, UserError } from '../../../text/user-error.ts';
import type { Engine, RunningSandbox, SandboxSpec } from '../../engine.ts';
import { inspectImage } from '../../images/inspect-image.ts';
import { obtainImage } from '../../images/obtain-image.ts';
import { askProgram } from '../ask-program.ts';
import type { ContainerHost } from '../container/plan.ts';
import { podmanImages } from './images.ts';
import { startPodman } from './start.ts';

const infoSchema = z.object({
  version: z.object({ Version: z.string() }),
  host: z.object({
    cpus: z.number(),
    memTotal: z.number(),
    cgroupVersion: z.string(),
    cgroupControllers: z.nullish(z.array(z.string())),
    serviceIsRemote: z.optional(z.boolean()),
    ociRuntime: z.object({ name: z.string() }),
    security: z.object({ rootless: z.boolean() }),
  }),
});

export async function connect(signal: AbortSignal): Promise<Engine> {
  const host = await describePodman(signal);
  const start = (spec: SandboxSpec): Promise<RunningSandbox> => startPodman(spec, host);
  // Where the default network is broken, --engine-arg mends it for the task, but would come too late for this.
  const startOffline: Engine['start'] = (spec) => start({ ...spec, engineArguments: ['--network=none'] });
  return {
    name: 'podman',
    description: host.description,
    start,
    async prepareImage(request, context) {
      const { name, reference } = await obtainImage(podmanImages(context), request, context);
      return inspectImage({ name, reference, id: reference.slice(0, 12) }, startOffline, context);
    },
  };
}

async function describePodman(signal: AbortSignal): Promise<ContainerHost> {
  const answer = await askProgram('podman', ['info', '--format=json'], { signal }).catch((error: unknown) => {
    const cure = codeOf(error) === 'ENOENT' ? 'Install the package "podman".' : 'Run `podman info` to see more.';
    throw new UserError(`${messageOf(error)}. ${cure}`);
  });
  const info = infoSchema.safeParse(JSON.parse(answer)).data;
  if (!info) throw new UserError('this version is too old. Install Podman 4 or later.');
  const { host, version } = info;
  // On a Mac it is always remote, in a virtual machine that shares the user's home.
  if (host.serviceIsRemote && process.platform === 'linux') {
    throw new UserError('it is set to use a remote service, which may not see your folders. Unset CONTAINER_HOST.');
  }
  const isRootless = host.security.rootless;
  const controllers = isRootless && host.cgroupVersion === 'v1' ? [] : (host.cgroupControllers ?? []);
  return {
    description: `Podman ${version.Version}${isRootless ? ' (rootless)' : ''}`,
    isRootless,
    keepsGroups: !isRootless || (host.ociRuntime.name.endsWith('crun') && !host.serviceIsRemote),
    cpus: host.cpus,
    memoryBytes: host.memTotal,
    enforces: { cpus: controllers.includes('cpu'), memory: controllers.includes('memory') },
  };
}
