import type { ContainerCreateOptions } from 'dockerode';
import type { SandboxSpec } from '../../engine.ts';
import { dockerGpuOptions } from '../../gpus.ts';
import { type ContainerPlan, securityOptions } from '../container.ts';

/** The API's form of what container/command-line.ts passes to `docker run`. */
export function createOptions(spec: SandboxSpec, plan: ContainerPlan): ContainerCreateOptions {
  const forGpus = dockerGpuOptions(spec.gpus);
  return {
    ...forGpus,
    Image: spec.image.reference,
    Entrypoint: spec.command,
    WorkingDir: '/',
    User: plan.user,
    Hostname: plan.network.hostname,
    // Docker then skips a slow hook. It also writes no /etc/hosts, which only an open sandbox brings itself.
    NetworkDisabled: spec.network === 'open',
    // StdinOnce closes the container's stdin when we go away, however that happens.
    ...{ OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true },
    Healthcheck: { Test: ['NONE'] },
    Volumes: Object.fromEntries(plan.volumes.map((target) => [target, {}])),
    HostConfig: {
      ...forGpus.HostConfig,
      AutoRemove: true,
      NetworkMode: plan.network.mode,
      Sysctls: plan.network.sysctls,
      ReadonlyRootfs: true,
      CapDrop: ['ALL'],
      CapAdd: plan.network.capabilities,
      SecurityOpt: securityOptions,
      Init: false,
      LogConfig: { Type: 'none', Config: {} },
      UsernsMode: 'host',
      GroupAdd: plan.groups,
      PidsLimit: -1,
      ShmSize: plan.sharedMemoryBytes,
      NanoCpus: plan.cpus && Math.round(plan.cpus * 1e9),
      Memory: plan.memoryBytes,
      MemorySwap: plan.memoryBytes,
      Mounts: plan.mounts.map(({ source, target, writable }) => ({
        Type: 'bind',
        Source: source,
        Target: target,
        ReadOnly: !writable,
      })),
    },
  };
}
