import { setTimeout as sleep } from 'node:timers/promises';
import { type Allocation, currentAllocation } from '../../sandbox/allocation.ts';
import { describeGpus } from '../../sandbox/gpus.ts';
import { formatBytes, formatCount, formatDuration } from '../../text/wording.ts';
import type { TaskPlan } from '../plan/plan.ts';
import { timeLimits } from '../policy/wrap-up.ts';
import type { Attempt } from './attempt.ts';

/** Limits change by whole minutes, and LSF rounds what is left to one. */
const leastChangeMs = 60_000;

/** Says what the job gives, and then keeps the attempt's deadline in step with the job's time limit. */
export async function followJob(
  { plan, policy, record, tell, signal }: Attempt,
  allocation: Allocation,
): Promise<void> {
  const { scheduler, id } = allocation.job;
  let end = allocation.endsAt ?? allocation.initialEnd;
  record({ type: 'notice', text: `Job: ${scheduler} ${id}, with ${[...resourcesOf(plan), timeLeft(end)].join(', ')}` });
  for (;;) {
    await sleep(pauseMs(end, policy().limits.wrapUpAt), undefined, { signal });
    const latest = (await currentAllocation())?.endsAt;
    signal.throwIfAborted();
    if (latest === undefined || latest === end || Math.abs(latest - (end ?? 0)) < leastChangeMs) continue;
    end = latest;
    const times = timeLimits(plan.startedAt, plan.settings.timeoutMs, end);
    record({ type: 'notice', text: `The job's time limit has changed: ${timeLeft(end)}.` });
    tell({ type: 'time_limits', ...times });
  }
}

/** A thousand long jobs must not load the scheduler. It is asked once more just before the wrap-up, which cannot be taken back. */
function pauseMs(end: number | undefined, wrapUpAt: number): number {
  const toLastLook = wrapUpAt - Date.now() - 5_000;
  const usual = Math.min(((end ?? Number.POSITIVE_INFINITY) - Date.now()) / 30, 300_000);
  return Math.max(5_000, toLastLook > 0 ? Math.min(usual, toLastLook) : usual);
}

function resourcesOf({ resources: { cpus, memoryBytes, gpus } }: TaskPlan): string[] {
  return [
    cpus && formatCount(cpus, 'CPU'),
    memoryBytes && formatBytes(memoryBytes),
    gpus && describeGpus(gpus),
  ].flatMap((part) => part || []);
}

function timeLeft(end: number | undefined): string {
  if (end === undefined) return 'an unknown time limit. If it has one, give a shorter --timeout';
  return Number.isFinite(end) ? `${formatDuration(end - Date.now())} left` : 'no time limit';
}
