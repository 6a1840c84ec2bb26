import type { Allocation } from './allocation.ts';
import { amount, attribute, deviceList, endOf, textOf } from './clues.ts';

export async function read(env: NodeJS.ProcessEnv): Promise<Allocation> {
  const [job, slot] = [textOf(env._CONDOR_JOB_AD), textOf(env._CONDOR_MACHINE_AD)];
  const start = amount(attribute(job, 'JobCurrentStartDate'), 1_000);
  const ends = ['AllowedJobDuration', 'AllowedExecuteDuration', 'MaxRuntime'].flatMap(
    (name) => endOf(start, amount(attribute(job, name), 1_000)) ?? [],
  );
  return {
    job: { scheduler: 'HTCondor', id: `${attribute(job, 'ClusterId')}.${attribute(job, 'ProcId')}` },
    run: String(start),
    cpus: amount(attribute(slot, 'Cpus')),
    memoryBytes: amount(attribute(slot, 'Memory'), 2 ** 20),
    gpus: deviceList(env.CUDA_VISIBLE_DEVICES),
    endsAt: ends.length > 0 ? Math.min(...ends) : undefined,
  };
}
