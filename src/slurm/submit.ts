import { rmSync } from 'node:fs';
import { storedFormat } from '../schema/spec.ts';
import { type Submission, writeSubmission } from '../store/submission.ts';
import type { TaskPlan } from '../task/plan/plan.ts';
import { cancelJobs } from './job-state.ts';
import { type JobScript, submitJob } from './sbatch.ts';

export interface ChainRequest {
  script: JobScript;
  asked: Submission['asked'];
  count: number;
  longestHoldMs: number;
  signal: AbortSignal;
}

/**
 * Queues all the jobs now, each behind the last, and returns their IDs. So a job that is killed still has a successor,
 * and no compute node has to submit, which some sites forbid.
 */
export async function submitChain(
  plan: TaskPlan,
  { script, asked, count, longestHoldMs, signal }: ChainRequest,
): Promise<string[]> {
  const jobs: string[] = [];
  try {
    while (jobs.length < count) {
      signal.throwIfAborted();
      jobs.push(
        await submitJob(
          script,
          jobs.slice(-1).map((id) => `--dependency=afterany:${id}`),
        ),
      );
    }
    writeSubmission(plan.task, {
      format: storedFormat,
      jobs,
      attemptsBefore: plan.stateBefore.attempt?.attempt ?? 0,
      // The job's allocation gives these.
      settings: { ...plan.settings, cpus: undefined, memoryBytes: undefined, gpus: undefined },
      asked,
      followUp: plan.followUp,
      longestHoldMs,
    });
    // An earlier "done" must not answer for the work that is queued.
    rmSync(plan.task.result, { force: true });
    return jobs;
  } catch (error) {
    // One that stays finds that it is not the task's, and ends.
    await cancelJobs(jobs).catch(() => undefined);
    throw error;
  }
}
