import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Outcome } from '../schema/outcome.ts';
import { type Status, titleOf } from '../schema/status.ts';
import type { JobState } from '../slurm/job-state.ts';
import { readFinalStatus, readStatus } from '../store/journal-tail.ts';
import { currentHolder } from '../store/lease.ts';
import { readSubmission, type Submission } from '../store/submission.ts';
import { readSpec, type TaskFolder } from '../store/task-folder.ts';
import { withoutSecrets } from '../task/sandbox/secrets.ts';
import { messageOf } from '../text/user-error.ts';

/** Where a task stands, by its records, its lease and its scheduler. */
export interface Standing extends Omit<Status, 'bytes' | 'finished'>, Partial<NonNullable<Status['finished']>> {
  id: string;
  directory: string;
  /** `unknown` when only Slurm could tell, and it does not answer. */
  state: 'queued' | 'running' | 'ended' | 'unknown';
  host?: string | undefined;
  /** What Slurm says of the job. */
  slurm?: JobState | undefined;
  /** The jobs that exist only to go on with this task. */
  pendingJobs: string[];
  jobLog?: string | undefined;
}

type Queue = () => Promise<JobState[]>;

/**
 * For many tasks: Slurm is asked at most once, and so not why a job that it has forgotten ended.
 * A folder without task.json, which is being made or has been cleaned, has no standing.
 */
export function standingReader(): (task: TaskFolder) => Standing | Promise<Standing> | undefined {
  let jobs: ReturnType<Queue> | undefined;
  const queue: Queue = () => {
    jobs ??= import('../slurm/job-state.ts').then(({ askQueue }) => askQueue(`--user=${process.getuid?.()}`));
    return jobs;
  };
  return (task) => settledStanding(task) ?? (existsSync(task.spec) ? standingOf(task, queue) : undefined);
}

/** Asks Slurm only when the records leave it open. */
export async function standingOf(task: TaskFolder, queue?: Queue): Promise<Standing> {
  // The lease is read before, for a task that ends in between, and after, for one that starts.
  const earlierHolder = currentHolder(task.lease);
  const { bytes: _, finished, ...status } = readStatus(task);
  const holder = earlierHolder ?? currentHolder(task.lease);
  const submission = readSubmission(task);
  const isAwaited = submission !== undefined && submission.attemptsBefore >= status.attempt;
  const ending = isAwaited ? undefined : finished;
  const title = status.title ?? requestTitle(task, submission);
  const known = { id: task.id, directory: task.directory, ...status, title, pendingJobs: [] };
  if (holder && !ending) return { ...known, state: 'running', host: holder.host };
  const ended: Standing = {
    ...known,
    state: 'ended',
    ...(ending ?? { outcome: 'interrupted', summary: 'Its process died, and recorded no outcome.' }),
  };
  const ids = jobsToAsk(status.job, submission, isAwaited);
  if (ids.length === 0 || !wantsMoreTime(ending?.outcome)) return ended;
  try {
    return await bySlurm(task, ended, ids, submission, isAwaited, queue);
  } catch (error) {
    const mayGoOn = isAwaited || (ids.length > 1 && !submission?.isCancelled);
    return mayGoOn ? { ...known, state: 'unknown', summary: messageOf(error) } : ended;
  }
}

export function jobLog(task: TaskFolder, id: string): string {
  return join(task.directory, `slurm-${id}.out`);
}

/** Its processes live but have no heartbeat, so from another node the task's lease looks expired. */
export function isSuspendedJob({ state }: JobState): boolean {
  return state === 'SUSPENDED' || state === 'STOPPED';
}

/** Whether another job could bring the task further. A killed attempt has no outcome. */
export function wantsMoreTime(outcome: Outcome | undefined): boolean {
  return [undefined, 'interrupted', 'out_of_time', 'timed_out', 'usage_limit'].includes(outcome);
}

/** Most tasks have ended for good, which takes three looks at the disk to see. */
function settledStanding(task: TaskFolder): Standing | undefined {
  const status = readFinalStatus(task);
  if (!status?.finished || (status.job && wantsMoreTime(status.finished.outcome))) return undefined;
  if ((readSubmission(task)?.attemptsBefore ?? 0) >= status.attempt) return undefined;
  // In place, as a copy of each would take a tenth of a long list's time.
  const place = { id: task.id, directory: task.directory, state: 'ended' as const, pendingJobs: [] };
  return Object.assign(status, status.finished, place);
}

/** Until an attempt has recorded one. Only a secret that this process has too can be masked. */
function requestTitle(task: TaskFolder, submission: Submission | undefined): string {
  const { prompt } = readSpec(task);
  return titleOf(submission ? withoutSecrets(prompt, submission.settings) : prompt);
}

/** The latest attempt's job, and those behind it. */
function jobsToAsk(job: Status['job'], submission: Submission | undefined, isAwaited: boolean): string[] {
  const chain = submission?.jobs ?? [];
  if (isAwaited) return chain;
  if (job?.scheduler !== 'Slurm') return [];
  return chain.includes(job.id) ? chain.slice(chain.indexOf(job.id)) : [job.id];
}

async function bySlurm(
  task: TaskFolder,
  ended: Standing,
  ids: string[],
  submission: Submission | undefined,
  isAwaited: boolean,
  queue: Queue | undefined,
): Promise<Standing> {
  const { isStartedJob, isWaitingJob, killReason, pastJob, queuedJobs } = await import('../slurm/job-state.ts');
  const [id = ''] = ids;
  const jobs = await queuedJobs(ids, queue?.());
  // The job that ran the last attempt may still be closing, or may have other work.
  const hasWorkAhead = (job: JobState): boolean =>
    isAwaited || job.id !== id || (isSuspendedJob(job) && ended.exitCode === undefined);
  const live = jobs.filter((job) => isWaitingJob(job) || (isStartedJob(job) && hasWorkAhead(job)));
  const [next] = live;
  if (next) {
    const { outcome: _, exitCode: __, summary: ___, ...rest } = ended;
    const job = { scheduler: 'Slurm', id: next.id };
    return { ...rest, state: 'queued', job, slurm: next, pendingJobs: live.map((each) => each.id) };
  }
  const log = jobLog(task, id);
  const slurm = jobs.find((job) => job.id === id) ?? (queue ? undefined : await pastJob(id, log));
  const reason = (slurm && killReason(slurm)) ?? (isAwaited && submission?.isCancelled ? 'was cancelled' : undefined);
  const found = { ...ended, job: { scheduler: 'Slurm', id }, slurm, jobLog: [log].find(existsSync) };
  if (reason && ended.outcome === 'interrupted') return { ...found, summary: `Its job ${reason}.` };
  return isAwaited ? { ...found, outcome: 'failed', summary: 'Its job ended before the task began.' } : found;
}
