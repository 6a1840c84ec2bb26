import type { Allocation } from './allocation.ts';
import { amount, ask, deviceList } from './clues.ts';

export async function read(env: NodeJS.ProcessEnv): Promise<Allocation> {
  // An array's own ID is also that of its last element, and would name them all.
  const id = env.SLURM_ARRAY_TASK_ID ? `${env.SLURM_ARRAY_JOB_ID}_${env.SLURM_ARRAY_TASK_ID}` : `${env.SLURM_JOB_ID}`;
  const answer = await ask('squeue', ['--noheader', `--jobs=${id}`, '--format=%T %S %e %l'], slurmEnvironment(env));
  const [state, start = env.SLURM_JOB_START_TIME, end, limit] = answer?.trim().split(' ') ?? [];
  const askedEnd = limit === 'UNLIMITED' ? Number.POSITIVE_INFINITY : amount(end, 1_000);
  const cpus = amount(env.SLURM_CPUS_PER_TASK) ?? amount(env.SLURM_CPUS_ON_NODE);
  const plannedEnd = amount(env.SLURM_JOB_END_TIME, 1_000);
  const restarts = amount(env.SLURM_RESTART_COUNT) ?? 0;
  return {
    job: { scheduler: 'Slurm', id },
    run: restarts ? `restart ${restarts}` : `first ${start}`,
    isFirstRun: restarts === 0,
    cpus,
    memoryBytes: amount(env.SLURM_MEM_PER_NODE, 2 ** 20) ?? amount(env.SLURM_MEM_PER_CPU, (cpus ?? 1) * 2 ** 20),
    gpus: deviceList(env.SLURM_STEP_GPUS ?? env.SLURM_JOB_GPUS),
    endsAt: state === 'RUNNING' ? askedEnd : undefined,
    // One that has passed was extended, or is left over from another job.
    plannedEnd: plannedEnd && plannedEnd > Date.now() ? plannedEnd : undefined,
  };
}

/** The user's own filters would hide jobs, and a job submitted from within another would inherit its allocation. */
const misleading = /^(SQUEUE_|SCANCEL_|SACCT_|SLURM_(JOB|STEP|ARRAY|CPUS|MEM|GPUS|RESTART|TMPDIR))/;

/** For Slurm's commands. Times come as seconds. */
export function slurmEnvironment(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const kept = Object.entries(env).filter(([name]) => !misleading.test(name));
  return { ...Object.fromEntries(kept), SLURM_TIME_FORMAT: '%s' };
}
