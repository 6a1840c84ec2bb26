import type { Allocation } from './allocation.ts';
import { amount, ask, deviceList, sessionName } from './clues.ts';

export async function read(env: NodeJS.ProcessEnv): Promise<Allocation> {
  const id = `${env.LSB_JOBID}${amount(env.LSB_JOBINDEX) ? `[${env.LSB_JOBINDEX}]` : ''}`;
  // Hours and minutes, with L for a limit and E for a mere estimate.
  const [, hours, minutes] =
    /(\d+):(\d+) L/.exec((await ask('bjobs', ['-noheader', '-o', 'time_left', id], env)) ?? '') ?? [];
  return {
    job: { scheduler: 'LSF', id },
    run: sessionName(),
    // Pairs of a host and its slots. The script runs on the first.
    cpus: amount(env.LSB_MCPU_HOSTS?.trim().split(/\s+/)[1]) ?? amount(env.LSB_DJOB_NUMPROC),
    memoryBytes: amount(env.LSB_CG_MEMLIMIT),
    gpus: deviceList(env.CUDA_VISIBLE_DEVICES_ORIG ?? env.CUDA_VISIBLE_DEVICES),
    endsAt: hours ? Date.now() + (Number(hours) * 60 + Number(minutes)) * 60_000 : undefined,
  };
}
