import type { Job } from '../../schema/events.ts';

/** What a batch job has been given on this node. */
export interface Allocation {
  job: Job;
  /** Differs each time that the scheduler starts this job. */
  run: string;
  /** Set only where the scheduler says that it has not started the job before. */
  isFirstRun?: boolean;
  cpus?: number | undefined;
  memoryBytes?: number | undefined;
  /** As the node numbers them, which inside the job may be otherwise. */
  gpus: string[];
  /** Infinite for a job with no limit, and undefined if it could not be found out. */
  endsAt: number | undefined;
  /** From the job's variables, which a later change of the limit does not reach. */
  plannedEnd?: number | undefined;
}

type Reader = () => Promise<{ read(environment: NodeJS.ProcessEnv): Promise<Allocation> }>;

/** Slurm is first, as it can set PBS's variables too. */
const readers: Record<string, Reader> = {
  SLURM_JOB_ID: () => import('./slurm.ts'),
  PBS_JOBID: () => import('./pbs.ts'),
  LSB_JOBID: () => import('./lsf.ts'),
  SGE_JOB_SPOOL_DIR: () => import('./grid-engine.ts'),
  _CONDOR_JOB_AD: () => import('./htcondor.ts'),
};

const freshMs = 4_000;
let latest: { at: number; allocation: Promise<Allocation | undefined> } | undefined;

export function isInJob(): boolean {
  return Object.keys(readers).some((name) => process.env[name]);
}

/** Undefined outside a job. Tasks in one process share an answer, to spare the scheduler. */
export function currentAllocation(): Promise<Allocation | undefined> {
  if (!latest || Date.now() - latest.at > freshMs) latest = { at: Date.now(), allocation: readAllocation(process.env) };
  return latest.allocation;
}

export async function readAllocation(environment: NodeJS.ProcessEnv): Promise<Allocation | undefined> {
  const [, load] = Object.entries(readers).find(([name]) => environment[name]) ?? [];
  return load && (await load()).read(environment);
}
