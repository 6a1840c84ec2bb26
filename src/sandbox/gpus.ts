import { existsSync } from 'node:fs';
import { UserError } from '../text/user-error.ts';
import { formatCount } from '../text/wording.ts';
import type { Allocation } from './allocation/allocation.ts';

export interface Gpus {
  maker: 'nvidia' | 'amd';
  /** As the node numbers them, for the engines that hand over devices. Absent for all. */
  ids?: string[] | undefined;
  /** For the engines whose sandbox stays in the job, where a scheduler may have numbered them anew. */
  variables: Record<string, string>;
}

/** /dev/dxg is how WSL shows NVIDIA's. */
const driverFiles = { '/dev/nvidiactl': 'nvidia', '/dev/dxg': 'nvidia', '/dev/kfd': 'amd' } as const;

/** `wanted` is the value of --gpus. Without it a task gets its job's, and outside a job none. */
export function chooseGpus(
  wanted: string | undefined,
  allocation: Pick<Allocation, 'gpus'> | undefined,
  host = { environment: process.env, has: existsSync as (path: string) => boolean },
): Gpus | undefined {
  if (wanted === '0' || (!wanted && !allocation?.gpus.length)) return undefined;
  const count = Number(wanted?.split(':').at(-1)) || undefined;
  if (allocation && allocation.gpus.length < (count ?? 1)) {
    throw new UserError(
      `--gpus ${wanted}: this job has ${formatCount(allocation.gpus.length, 'GPU')}. Ask the scheduler for more, or give --gpus ${allocation.gpus.length}.`,
    );
  }
  const [, found] = Object.entries(driverFiles).find(([file]) => host.has(file)) ?? [];
  if (!found && !allocation)
    throw new UserError(`--gpus ${wanted}: this machine has no NVIDIA or AMD driver. Install one, or give --gpus 0.`);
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
