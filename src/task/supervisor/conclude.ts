import { isEmptyFolder } from '../../sandbox/guards/mounts.ts';
import { type Outcome, outcomes } from '../../schema/outcome.ts';
import { firstOutput } from '../../schema/spec.ts';
import { resultOf, type TaskResult } from '../../schema/task-state.ts';
import type { Journal } from '../../store/journal.ts';
import { unwritableProject } from '../../store/task-folder.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { shorten } from '../../text/wording.ts';
import type { TaskPlan } from '../plan/plan.ts';
import type { Ending } from '../policy/state.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import { cloneOf, codeTaskOf } from '../sandbox/workplace.ts';
import type { Attempt } from './attempt.ts';
import type { Supervisor } from './supervisor.ts';

/** The attempt was turned down before any work, so what was made for it is removed. */
export class Refusal extends UserError {}

/** Ends the sandbox, and only then writes the report and the outcome. */
export async function conclude(
  attempt: Attempt,
  supervisor: Supervisor,
  journal: Journal,
  ending: Ending,
): Promise<TaskResult> {
  const { plan } = attempt;
  await supervisor.close(ending.outcome);
  if (!plan.lease.isHeld()) {
    throw new UserError(
      'Another process has taken this task over, so this one has stopped.',
      outcomes.interrupted.exitCode,
    );
  }
  journal.releaseReserve();
  const code = await (attempt.code ?? cloneOf(attempt))?.catch(() => undefined);
  if (supervisor.refusal && !plan.isDetached) {
    await code?.abandon();
    journal.discard(plan.stateBefore);
    const left = plan.isNew ? 'No task was made.' : 'The task is as it was.';
    throw new Refusal(`${supervisor.refusal.message}\n${left}`, supervisor.refusal.exitCode);
  }
  let { outcome } = ending;
  let summary = withoutSecrets(ending, plan.settings).summary ?? attempt.state().lastWords ?? 'The agent said nothing.';
  for (const problem of [...((await code?.close(supervisor.workplace)) ?? []), ...(await disarmOutputs(attempt))]) {
    summary = `${summary}\n${withoutSecrets(problem, plan.settings)}`;
    if (outcome === 'done') outcome = 'failed';
  }
  // A run says it once, for all its steps.
  const remark = !plan.spec.step && attempt.state().commit?.remark;
  if (remark) summary = `${summary}\n${withoutSecrets(remark, plan.settings)}`;
  await plan.leadership?.close(attempt, outcome === 'done');
  const retryAt = ending.retryAt === undefined ? undefined : new Date(ending.retryAt).toISOString();
  const report = await attempt
    .report()
    .then((live) => live?.finish({ outcome, summary, retryAt }))
    .catch((error: unknown) => {
      summary = `${summary}\nreport.html could not be written: ${messageOf(error)}`;
      if (outcome === 'done') outcome = 'failed';
      return undefined;
    });
  const output = firstOutput(plan.spec).source;
  try {
    journal.record({
      type: 'finished',
      outcome,
      exitCode: outcomes[outcome].exitCode,
      summary: [summary, ...reasonsFor(outcome, attempt)].join('\n'),
      output,
      report,
      retryAt,
    });
  } catch (error) {
    throw new UserError(`The outcome could not be recorded. ${unwritableProject(plan.task.project, error).message}`);
  }
  const isCloneAsBefore = journal.state.commit?.commit === plan.stateBefore.commit?.commit;
  if (isLookAround(plan) && !plan.isNew && isCloneAsBefore) journal.discard(plan.stateBefore);
  return resultOf(journal.state) as TaskResult;
}

/** The agent's last words may well say that all is fine. The report and a run's check tell the reason themselves. */
function reasonsFor(outcome: Outcome, { state, plan }: Attempt): string[] {
  const { reportProblems, checks } = state();
  if ((outcome !== 'report_failed' && outcome !== 'check_failed') || plan.spec.step === 'check') return [];
  // A claim can be refused before any check runs, as a leader's is whose members have not run.
  if (outcome === 'report_failed' || checks.every(({ passed }) => passed))
    return [`What is wrong: ${shorten(reportProblems.join('\n'), 1_000)}`];
  return checks.flatMap(({ name, passed }) => (passed ? [] : `This check failed: ${shorten(name, 200)}`));
}

async function disarmOutputs(attempt: Attempt): Promise<string[]> {
  const { spec, stateBefore } = attempt.plan;
  // Nothing ran, so what is there is the user's.
  if (stateBefore.finished && !attempt.usersRepositories) return [];
  if (spec.folders.every(({ source, wasEmpty }) => !wasEmpty || isEmptyFolder(source))) return [];
  const outputs = await import('../../git/in-place/watch.ts');
  return outputs.disarmOutputs(codeTaskOf(attempt), await attempt.usersRepositories);
}

/** A shell is no work of the agent's, so the task's outcome stands. */
export function isLookAround({ visit }: TaskPlan): boolean {
  return visit !== undefined && !visit.openInterface;
}
