import { existsSync, readdirSync } from 'node:fs';
import type { HostConfig } from 'dockerode';
import { SettingError } from '../request/layers.ts';
import { formatCount } from '../text/wording.ts';
import type { Allocation } from './allocation.ts';

export interface Gpus {
  maker: 'nvidia' | 'amd';
  /** As the node numbers them, for the engines that hand over devices. Absent for all. */
  ids?: string[] | undefined;
  /** For the engines whose sandbox stays in the job, where a scheduler may have numbered them anew. */
  variables: Record<string, string>;
}

/** /dev/dxg is how WSL shows NVIDIA's. */
const driverFiles = { '/dev/nvidiactl': 'nvidia', '/dev/dxg': 'nvidia', '/dev/kfd': 'amd' } as const;
const amdDevices = ['/dev/kfd', '/dev/dri'];

/** `wanted` is the value of --gpus. Without it a task gets its job's, and outside a job none. */
export function chooseGpus(
  wanted: string | undefined,
  allocation: Pick<Allocation, 'gpus'> | undefined,
  host = { environment: process.env, has: existsSync as (path: string) => boolean },
): Gpus | undefined {
  if (wanted === '0' || (!wanted && !allocation?.gpus.length)) return undefined;
  const count = Number(wanted?.split(':').at(-1)) || undefined;
  if (allocation && allocation.gpus.length < (count ?? 1)) {
    throw new SettingError(
      (nameOf) =>
        `${nameOf('gpus')} ${wanted}: this job has ${formatCount(allocation.gpus.length, 'GPU')}. Ask the scheduler for more, or give ${nameOf('gpus')} ${allocation.gpus.length}.`,
    );
  }
  const [, found] = Object.entries(driverFiles).find(([file]) => host.has(file)) ?? [];
  if (!found && !allocation)
    throw new SettingError(
      (nameOf) =>
        `${nameOf('gpus')} ${wanted}: this machine has no NVIDIA or AMD driver. Install one, or give ${nameOf('gpus')} 0.`,
    );
  const maker = found ?? 'nvidia';
  const name = maker === 'amd' ? 'ROCR_VISIBLE_DEVICES' : 'CUDA_VISIBLE_DEVICES';
  const visible = host.environment[name] ? host.environment[name].split(',') : undefined;
  const ids = (allocation?.gpus ?? visible ?? (count ? [...Array(count).keys()].map(String) : undefined))?.slice(
    0,
    count,
  );
  const inside = visible?.slice(0, count) ?? ids;
  return { maker, ids, variables: inside ? { [name]: inside.join(',') } : {} };
}

export function describeGpus(gpus: Gpus): string {
  return gpus.ids ? formatCount(gpus.ids.length, 'GPU') : "all of the machine's GPUs";
}

/** NVIDIA's need its Container Toolkit: Docker calls it, and Podman reads the CDI file that it makes. */
export function containerGpuArguments(program: string, gpus: Gpus | undefined): string[] {
  if (!gpus) return [];
  if (gpus.maker === 'amd')
    return [...amdDevices.map((path) => `--device=${path}`), ...amdVariables(gpus).map((text) => `--env=${text}`)];
  if (program === 'podman') return (gpus.ids ?? ['all']).map((id) => `--device=nvidia.com/gpu=${id}`);
  // Docker reads the value as CSV, hence the quotes.
  return [gpus.ids ? `--gpus="device=${gpus.ids.join(',')}"` : '--gpus=all'];
}

export function dockerGpuOptions(gpus: Gpus | undefined): { Env?: string[]; HostConfig?: HostConfig } {
  if (!gpus) return {};
  if (gpus.maker === 'amd') {
    const Devices = amdDevices.map((path) => ({ PathOnHost: path, PathInContainer: path, CgroupPermissions: 'rwm' }));
    return { Env: amdVariables(gpus), HostConfig: { Devices } };
  }
  const which = gpus.ids ? { DeviceIDs: gpus.ids } : { Count: -1 };
  return { HostConfig: { DeviceRequests: [{ ...which, Capabilities: [['gpu']] }] } };
}

/** Both ways are spelled out, since a machine's apptainer.conf can turn either on. */
export function apptainerGpuArguments(gpus: Gpus | undefined): string[] {
  return [gpus?.maker === 'nvidia' ? '--nv' : '--no-nv', gpus?.maker === 'amd' ? '--rocm' : '--no-rocm'];
}

/** The driver's libraries are in the host's /usr, which the sandbox sees. */
export function bubblewrapGpuArguments(
  gpus: Gpus | undefined,
  listDevices = (): string[] => readdirSync('/dev'),
): string[] {
  if (!gpus) return [];
  const nvidia = listDevices().flatMap((name) => (/^(nvidia|dxg$)/.test(name) ? `/dev/${name}` : []));
  return [
    ...(gpus.maker === 'amd' ? amdDevices : nvidia).flatMap((path) => ['--dev-bind', path, path]),
    ...Object.entries(gpus.variables).flatMap((variable) => ['--setenv', ...variable]),
  ];
}

function amdVariables({ ids }: Gpus): string[] {
  return ids ? [`ROCR_VISIBLE_DEVICES=${ids.join(',')}`] : [];
}
