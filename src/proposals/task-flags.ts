import { parseGpus, parseTimeLimit } from '../request/quantities.ts';
import type { TaskRequest } from '../request/request.ts';
import { flagsOf } from '../runs/prepare-run.ts';
import type { JobFlags } from '../slurm/sbatch.ts';
import type { ProposedTask } from './request.ts';

/** A proposed task, as the flags of `task` or `submit`. */
export function taskFlagsOf(task: ProposedTask): TaskRequest & JobFlags & { maxJobs?: number } {
  const { agent, model, effort, code, clone, outputs: output, checks: check, gpus, limits, slurm } = task;
  return {
    ...flagsOf(task),
    ...{ agent, model, effort, code, clone, output, check, maxRounds: limits?.rounds },
    ...{ partition: slurm?.partition, account: slurm?.account, maxJobs: slurm?.jobs },
    gpus: gpus && parseGpus('gpus', gpus),
    time: slurm?.time === undefined ? undefined : parseTimeLimit('slurm.time', slurm.time),
  };
}

/** For checks on this machine: a job's GPUs are the compute node's. */
export function localFlagsOf(task: ProposedTask, project: string): TaskRequest {
  return { ...taskFlagsOf(task), state: project, ...(task.slurm && { gpus: '0' }) };
}
