import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Status, titleOf } from '../schema/status.ts';
import { isSuspendedJob, type JobState, jobLog, wantsMoreTime } from '../slurm/job-state.ts';
import { attemptNumbers, readFinalStatus, readStatus } from '../store/journal-tail.ts';
import { currentHolder } from '../store/lease.ts';
import { readSubmission, type Submission } from '../store/submission.ts';
import { readSpec, type TaskFolder } from '../store/task-folder.ts';
import { withoutSecrets } from '../task/sandbox/secrets.ts';
import { printError } from '../terminal/output.ts';
import { messageOf } from '../text/user-error.ts';

/** Where a task stands, by its records, its lease and its scheduler. */
export interface WorkStatus extends Omit<Status, 'bytes' | 'finished'>, Partial<NonNullable<Status['finished']>> {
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
 * A folder without task.json, which is being made or has been cleaned, has no status.
 */
export function statusReader(): (task: TaskFolder) => WorkStatus | Promise<WorkStatus> | undefined {
  let jobs: ReturnType<Queue> | undefined;
  const queue: Queue = () => {
    jobs ??= import('../slurm/job-state.ts').then(({ askQueue }) => askQueue(`--user=${process.getuid?.()}`));
    return jobs;
  };
  return (task) => settledStatus(task) ?? (existsSync(task.spec) ? statusOf(task, queue) : undefined);
}

/** Asks Slurm only when the records leave it open. */
export async function statusOf(task: TaskFolder, queue?: Queue): Promise<WorkStatus> {
  // The lease is read before, for a task that ends in between, and after, for one that starts.
  const earlierHolder = currentHolder(task.lease);
  const { bytes: _, finished, ...snapshot } = readStatus(task);
  const holder = earlierHolder ?? currentHolder(task.lease);
  const submission = readSubmission(task);
  const isAwaited = submission !== undefined && submission.attemptsBefore >= snapshot.attempt;
  const ending = isAwaited ? undefined : finished;
  const title = snapshot.title ?? requestTitle(task, submission);
  const known = { id: task.id, directory: task.directory, ...snapshot, title, pendingJobs: [] };
  if (holder && !ending) return { ...known, state: 'running', host: holder.host };
  const ended: WorkStatus = {
    ...known,
    state: 'ended',
    ...(ending ?? { outcome: 'interrupted', summary: 'Its process died, and recorded no outcome.' }),
  };
  const ids = jobsToAsk(snapshot.job, submission, isAwaited);
  if (ids.length === 0 || !wantsMoreTime(ending?.outcome)) return ended;
  try {
    return await bySlurm(task, ended, ids, submission, isAwaited, queue);
  } catch (error) {
    const mayGoOn = isAwaited || (ids.length > 1 && !submission?.isCancelled);
    return mayGoOn ? { ...known, state: 'unknown', summary: messageOf(error) } : ended;
  }
}

/** Most tasks have ended for good, which takes three looks at the disk to see. */
function settledStatus(task: TaskFolder): WorkStatus | undefined {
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
  ended: WorkStatus,
  ids: string[],
  submission: Submission | undefined,
  isAwaited: boolean,
  queue: Queue | undefined,
): Promise<WorkStatus> {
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

const pollMs = 250;
const slurmPollMs = 30_000;

/** Returns when it is worth asking again where the task stands. It watches files, which costs the scheduler nothing. */
export async function awaitChange(
  task: TaskFolder,
  { state }: WorkStatus,
  wantsToStop: () => boolean | Promise<boolean>,
): Promise<void> {
  const attemptCount = attemptNumbers(task).length;
  for (let waited = 0; waited < slurmPollMs; waited += pollMs) {
    await sleep(pollMs);
    if (await wantsToStop()) return;
    if (state === 'running' ? !currentHolder(task.lease) : attemptNumbers(task).length !== attemptCount) return;
  }
}

export interface Found {
  task: TaskFolder;
  status: WorkStatus;
}

/** One damaged task must not hide the others. */
export async function mapStatuses<Row>(tasks: Iterable<TaskFolder>, rowOf: (found: Found) => Row): Promise<Row[]> {
  const statusOf = statusReader();
  const rows: Row[] = [];
  for (const task of tasks) {
    try {
      const status = await statusOf(task);
      if (status) rows.push(rowOf({ task, status }));
    } catch (error) {
      printError(`Task ${task.id} is left out. ${messageOf(error)}`);
    }
  }
  return rows;
}
