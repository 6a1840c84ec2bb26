import { statSync } from 'node:fs';
import type { Mount, SandboxSpec } from '../../engine.ts';
import { containerHostname } from '../../open-network.ts';
import { withInnerFileSystems } from '../inner-file-systems.ts';
import { type Enforceable, limitNotices } from '../limit-notices.ts';
import { prepareMounts } from '../mount-points.ts';
import { temporaryTargets } from '../temporary-folders.ts';
import { callingUser, userFiles } from '../user-files.ts';

/** What Docker or Podman says of itself. On a Mac the machine is a virtual one. */
export interface ContainerHost {
  description: string;
  /** The container's root is the calling user. */
  isRootless: boolean;
  keepsGroups: boolean;
  cpus: number;
  memoryBytes: number;
  enforces: Enforceable;
}

/** All that is decided about a container, for Docker's API and for both command lines. */
export interface ContainerPlan {
  user: string;
  groups: string[];
  mounts: Mount[];
  /** Unnamed volumes: the engine's own disk, removed with the container. */
  volumes: string[];
  cpus: number | undefined;
  memoryBytes: number | undefined;
  sharedMemoryBytes: number;
  network: { mode?: 'none' | 'host'; hostname?: string; capabilities?: string[]; sysctls?: Record<string, string> };
  notices: string[];
}

export const securityOptions = ['no-new-privileges', 'label=disable'];

export function planContainer(spec: SandboxSpec, host: ContainerHost): ContainerPlan {
  const user = host.isRootless ? { uid: 0, gid: 0, groups: [] } : callingUser();
  const mounts = prepareMounts(userFiles(spec, user), withInnerFileSystems(spec.mounts));
  const cpus = host.enforces.cpus ? spec.cpus : undefined;
  const notices = limitNotices(host.description, spec, host.enforces);
  if (cpus && cpus > host.cpus)
    notices.push(`${host.description} has only ${host.cpus} of the ${cpus} CPUs asked for.`);
  const closed = host.keepsGroups ? [] : spec.mounts.filter(needsGroup).map(({ source }) => source);
  if (closed.length > 0) {
    notices.push(`${host.description} drops your other groups, which you need for ${closed.join(', ')}.`);
  }
  return {
    user: `${user.uid}:${user.gid}`,
    groups: user.groups.map(String),
    mounts,
    volumes: temporaryTargets.filter((path) => !mounts.some(({ target }) => target === path)),
    cpus: cpus && Math.min(cpus, host.cpus),
    memoryBytes: host.enforces.memory ? spec.memoryBytes : undefined,
    sharedMemoryBytes: spec.memoryBytes ?? host.memoryBytes,
    network: networkOf(spec),
    notices,
  };
}

function networkOf(spec: SandboxSpec): ContainerPlan['network'] {
  if (spec.network === 'host') return { mode: 'host' };
  if (spec.network !== 'open') return spec.network === 'isolated' ? { mode: 'none' } : {};
  return {
    mode: 'none',
    hostname: containerHostname,
    // Docker's system call filter allows pidfd_getfd only with this. The guest drops it before it starts anything.
    capabilities: ['SYS_PTRACE'],
    // dig and some libraries take a reply only from port 53, which the guest can then listen on.
    sysctls: { 'net.ipv4.ip_unprivileged_port_start': '0' },
  };
}

function needsGroup({ source, writable }: Mount): boolean {
  const { uid, gid, mode } = statSync(source);
  const user = callingUser();
  const rightOfOthers = writable ? 0o002 : 0o004;
  return uid !== user.uid && user.groups.includes(gid) && !(mode & rightOfOthers);
}
