import { readSubmission, writeSubmission } from '../store/submission.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import type { WorkStatus } from '../work/status.ts';
import { cancelJobs } from './job-state.ts';

/** Takes the jobs that would go on with a task out of the queue. The one that runs it is left to write its report. */
export async function withdrawJobs(task: TaskFolder, { state, job, pendingJobs }: WorkStatus): Promise<void> {
  const submission = readSubmission(task);
  // A job that Slurm starts all the same sees this, and ends.
  if (submission) writeSubmission(task, { ...submission, isCancelled: true });
  const chain = submission?.jobs ?? [];
  const ids = state === 'queued' ? pendingJobs : chain.slice(chain.indexOf(job?.id ?? '') + 1);
  await cancelJobs(ids);
}
