import { readdirSync } from 'node:fs';
import type { HostConfig } from 'dockerode';
import type { Gpus } from '../gpus.ts';

const amdDevices = ['/dev/kfd', '/dev/dri'];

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

/** Both ways are spelled out, since a site's apptainer.conf can turn either on. */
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
