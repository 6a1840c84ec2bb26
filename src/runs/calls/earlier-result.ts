import { leftScratch, removeScratch } from '../../sandbox/scratch.ts';
import { readState } from '../../store/journal.ts';
import { runAttempt } from '../../task/supervisor/run-attempt.ts';
import type { Assignment } from '../flow.ts';
import { isWriter } from '../plan/steps.ts';
import { stepFolder } from '../run-spec.ts';
import type { CallResult } from '../run-state.ts';
import { Halt, type RunningRun } from '../running-run.ts';
import { planStepAgain } from '../step-task.ts';
import { resultIn } from './conclude-call.ts';

/** What an earlier attempt got for this call, also if it died just after the call's task had ended. */
export async function earlierResult(running: RunningRun, assignment: Assignment): Promise<CallResult | undefined> {
  const { run, record, state } = running;
  const { key, subject, step, reply } = assignment;
  const call = state().calls.find((other) => other.key === key && other.subject === subject);
  if (call?.result) return call.result.status === 'stopped' ? undefined : call.result;
  if (!call?.task) return undefined;
  const task = stepFolder(run, call.task);
  for (const directory of leftScratch(task.directory)) await removeScratch(directory);
  const left = await readState(task);
  // A reply goes to a task that has ended once already.
  const result =
    (left.finished?.at ?? '') > call.startedAt || !reply ? resultIn(assignment, left, running.spec) : undefined;
  if (result) {
    if (left.commit) record(left.commit);
    record({ type: 'call_ended', key, ...result });
    return result;
  }
  if (!isWriter(step)) return undefined;

  // An attempt with nobody in it, whose end brings the work back.
  const flags = () => ({ setup: [], needsNoModel: true });
  const plan = await planStepAgain(running, { by: assignment.by, flags }, task, undefined);
  plan.visit = { attend: async () => ({ code: 0, signal: null, stderr: '' }) };
  let isSaved = false;
  const { summary } = await runAttempt(plan, (event) => {
    if (event.type === 'commit') record(event);
    isSaved ||= event.type === 'commit';
  }).result;
  if (!isSaved)
    throw new Halt('failed', `${key} was cut off while it wrote code, and its work could not be saved yet: ${summary}`);
  const text = `${key} was cut off while it wrote code. What it had written is saved, unchecked. Look at it before you resume.`;
  record({ type: 'call_ended', key, status: 'stopped', text });
  throw new Halt('needs_inspection', text);
}
