import { outcomes } from '../../schema/outcome.ts';
import type { TaskState } from '../../schema/task-state.ts';
import type { Assignment } from '../flow.ts';
import type { CallResult } from '../run-state.ts';
import { Halt, type RunningRun } from '../running-run.ts';
import { readAnswer } from './answer.ts';

/** Records how a call's task ended. Throws if that gives the plan nothing to go on with. */
export function concludeCall({ record }: RunningRun, assignment: Assignment, state: TaskState): CallResult {
  const { key } = assignment;
  const result = resultIn(assignment, state);
  const { outcome = 'failed', summary = '', retryAt } = state.finished ?? {};
  record({
    type: 'call_ended',
    key,
    ...(result ?? { status: 'stopped', text: `${outcomes[outcome].headline}. ${summary}` }),
  });
  if (result) return result;
  if (outcome === 'done' || outcome === 'check_failed')
    throw new Halt('failed', `${key}: the verdict was still malformed after one repair.`);
  throw new Halt(outcome, `${key}: ${summary}`, retryAt);
}

export function resultIn(
  assignment: Assignment,
  { finished, checks, commit, model }: TaskState,
): CallResult | undefined {
  if (assignment.kind === 'check') {
    const status = finished?.outcome === 'done' ? 'passed' : finished?.outcome === 'check_failed' && 'failed';
    return status && finished ? { status, text: finished.summary, checks } : undefined;
  }
  const answer = finished?.outcome === 'done' ? readAnswer(assignment, finished.summary) : undefined;
  return answer && !('flaw' in answer) ? { ...answer, commit: commit?.commit, model } : undefined;
}
