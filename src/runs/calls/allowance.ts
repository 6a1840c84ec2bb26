import type { TaskRequest } from '../../request/request.ts';
import { type TaskState, totalTokens } from '../../schema/task-state.ts';
import { isNearlySpent } from '../../task/plan/budget.ts';
import { formatCount, formatDuration, formatUsage } from '../../text/wording.ts';
import { workedUntil } from '../run-state.ts';
import { Halt, type RunningRun } from '../running-run.ts';

/** The time that is left for a task of the run. Throws when there is none. */
export function timeLeft({ spec, state }: RunningRun): Pick<TaskRequest, 'timeout'> {
  const { timeoutMs } = spec.settings;
  if (timeoutMs === undefined) return {};
  const timeout = timeoutMs - workedUntil(state(), Date.now());
  if (timeout <= 0) throw new Halt('out_of_time', `The run has used its ${formatDuration(timeoutMs)}.`);
  return { timeout };
}

/** A task's budget counts its earlier attempts too. Throws when the run has none left. */
export function budgetLeft({ spec, usage }: RunningRun, before: TaskState): Pick<TaskRequest, 'maxCost' | 'maxTokens'> {
  const { maxCostUsd, maxTokens } = spec.settings;
  if (isNearlySpent({ ...spec.settings, usage: usage() }, before.recentUse))
    throw new Halt('out_of_budget', `The run has used its budget: ${formatUsage(usage())}.`);
  return {
    maxCost: maxCostUsd && maxCostUsd - (usage().costUsd ?? 0) + (before.usage.costUsd ?? 0),
    maxTokens: maxTokens && maxTokens - totalTokens(usage()) + totalTokens(before.usage),
  };
}

/** Calls that begin side by side are counted before either is on record. */
export function takeCall(running: RunningRun): void {
  const { maxCalls } = running.spec;
  if (running.callsTaken >= maxCalls)
    throw new Halt('out_of_budget', `The run has made its ${formatCount(maxCalls, 'call')}.`);
  running.callsTaken++;
}
