import type { Allocation } from './allocation.ts';
import { amount, ask, attribute, bytesOf, clockMs, deviceList, endOf, sessionName, writtenAt } from './clues.ts';

/** PBS Professional and OpenPBS, and Torque with the second name of each pair. */
export async function read(env: NodeJS.ProcessEnv): Promise<Allocation> {
  const id = env.PBS_JOBID ?? '';
  const job = await ask('qstat', ['-f', id], env);
  const start =
    Date.parse(attribute(job, 'stime') ?? attribute(job, 'start_time') ?? '') || writtenAt(env.PBS_NODEFILE);
  return {
    job: { scheduler: 'PBS', id },
    run: sessionName(),
    cpus: amount(env.NCPUS) ?? amount(env.PBS_NUM_PPN),
    memoryBytes: bytesOf(attribute(job, 'Resource_List.mem')),
    gpus: deviceList(env.CUDA_VISIBLE_DEVICES),
    endsAt: endOf(start, clockMs(attribute(job, 'Resource_List.walltime'))),
    plannedEnd: endOf(start, clockMs(env.PBS_WALLTIME)),
  };
}
