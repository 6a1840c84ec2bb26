import { isEmptyFolder } from '../../sandbox/guards/mounts.ts';
import { leftScratch, removeScratch } from '../../sandbox/scratch.ts';
import type { NewEvent, TaskEvent } from '../../schema/events.ts';
import { type Outcome, outcomes } from '../../schema/outcome.ts';
import { firstOutput } from '../../schema/spec.ts';
import { resultOf, type TaskResult, type TaskState } from '../../schema/task-state.ts';
import { diagnosticLog } from '../../store/diagnostic-log.ts';
import { readInbox, removeMessage } from '../../store/inbox.ts';
import { Journal } from '../../store/journal.ts';
import { unwritableProject } from '../../store/task-folder.ts';
import { isOutOfSpace, messageOf, UserError } from '../../text/user-error.ts';
import { shorten } from '../../text/wording.ts';
import { releasePlan, startEvent, type TaskPlan } from '../plan/plan.ts';
import { decide } from '../policy/policy.ts';
import { type Ending, type Input, initialState } from '../policy/state.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import { cloneOf, codeTaskOf } from '../sandbox/workplace.ts';
import type { Attempt } from './attempt.ts';
import { projectIsFull } from './disk-space.ts';
import { Supervisor } from './supervisor.ts';

export type Listener = (event: TaskEvent, state: TaskState) => void;

export interface RunningAttempt {
  /** Rejects with a UserError if the attempt was refused before any work. It has then left nothing behind. */
  result: Promise<TaskResult>;
  /** Lets the agent write up first. Asked twice, it stops. */
  wrapUp(): void;
  /** A budget that it shares with other tasks is spent. */
  endBudget(): void;
  /** Wraps up as if the time were nearly over. */
  warnOfEnd(): void;
  stop(outcome: 'interrupted' | 'failed', reason: string): void;
}

export function runAttempt(plan: TaskPlan, listener: Listener): RunningAttempt {
  let tell: Attempt['tell'] = () => undefined;
  const run = async (): Promise<TaskResult> => {
    const journal = openJournal(plan, listener);
    const { attempt, supervisor, ending } = supervise(plan, journal);
    tell = attempt.tell;
    return conclude(attempt, supervisor, journal, await ending).finally(() => journal.close());
  };
  const result = run().catch(async (error: unknown) => {
    if (error instanceof Refusal) await plan.undo();
    throw error;
  });
  return {
    result: result.finally(() => releasePlan(plan)),
    wrapUp: () => tell({ type: 'wrap_up', reason: 'interrupted' }),
    warnOfEnd: () => tell({ type: 'wrap_up', reason: 'out_of_time' }),
    endBudget: () => tell({ type: 'wrap_up', reason: 'out_of_budget' }),
    stop: (outcome, summary) => tell({ type: 'stop', outcome, summary }),
  };
}

function openJournal(plan: TaskPlan, listener: Listener): Journal {
  const { task } = plan;
  try {
    // A pause or a cancel was meant for the attempt that is over.
    for (const { id, kind } of readInbox(task)) if (kind !== 'steer') removeMessage(task, id);
    const journal = new Journal(task, plan.stateBefore, listener);
    journal.record(startEvent(plan, journal.attempt));
    return journal;
  } catch (error) {
    throw new Refusal(unwritableProject(task.project, error).message);
  }
}

const tickMs = 250;

/** The loop: inputs go to the policy one at a time, and its actions go to the supervisor. */
export function supervise(
  plan: TaskPlan,
  journal: Journal,
): { attempt: Attempt; supervisor: Supervisor; ending: Promise<Ending> } {
  const decided = new AbortController();
  const inputs: Input[] = [];
  let policy = initialState(plan.limits);
  let awake = 0;
  const fail = (error: unknown): void => {
    const summary = isOutOfSpace(error) ? projectIsFull(plan) : `The task's folder cannot be used: ${messageOf(error)}`;
    tell({ type: 'stop', outcome: 'failed', summary });
  };
  const record = (event: NewEvent): void => {
    try {
      journal.record(withoutSecrets(event, plan.settings));
    } catch (error) {
      fail(error);
    }
  };
  const tell = (input: Input): void => {
    if (inputs.push(input) > 1) return;
    for (let next = inputs[0]; next; inputs.shift(), next = inputs[0]) {
      const { state, actions } = decide(policy, next, { now: Date.now(), awake });
      policy = state;
      supervisor.holdStill();
      for (const action of actions) {
        if (action.type === 'record') record(action.event);
        else if (action.type === 'finish') decided.abort(action);
        else supervisor.perform(action);
      }
    }
  };
  const log = diagnosticLog(
    plan.task.log,
    (line) => `${JSON.stringify(withoutSecrets(JSON.parse(line), plan.settings))}\n`,
  );
  let proxy: ReturnType<Attempt['proxy']> | undefined;
  let report: ReturnType<Attempt['report']> | undefined;
  const { allowlist } = plan;
  const attempt: Attempt = {
    async report() {
      if (plan.spec.wantsReport && !sparesReport(plan))
        report ??= import('../report/task-report.ts').then(({ LiveReport }) => new LiveReport(attempt));
      return report;
    },
    async proxy() {
      proxy ??= allowlist && import('../sandbox/network.ts').then(({ taskProxy }) => taskProxy(attempt, allowlist));
      return proxy;
    },
    plan,
    signal: decided.signal,
    state: () => journal.state,
    policy: () => policy,
    hasSubagents: () => supervisor.hasSubagents,
    record,
    tell,
    log,
  };
  const supervisor = new Supervisor(attempt);

  let lastTick = performance.now();
  const ticker = setInterval(() => {
    // A long gap means that the machine slept, or that the job was suspended.
    const awakeMs = policy.isPaused ? 0 : Math.min(performance.now() - lastTick, 4 * tickMs);
    lastTick = performance.now();
    awake += awakeMs;
    try {
      supervisor.tick(awakeMs);
    } catch (error) {
      fail(error);
    }
    tell({ type: 'tick' });
  }, tickMs);
  const ending = new Promise<Ending>((resolve) =>
    decided.signal.addEventListener('abort', () => resolve(decided.signal.reason)),
  );
  plan.lease.lost.addEventListener('abort', () => tell({ type: 'stop', outcome: 'interrupted' }));
  if (!plan.isNew) for (const directory of leftScratch(plan.task.directory)) void removeScratch(directory);
  const { allocation } = plan;
  if (allocation) {
    import('./job-clock.ts')
      .then(({ followJob }) => followJob(attempt, allocation))
      .catch((error: unknown) => decided.signal.aborted || log('the job was not followed', { err: error }));
  }
  tell({ type: 'tick' });
  return { attempt, supervisor, ending: ending.finally(() => clearInterval(ticker)) };
}

/** Neither a shell, nor a visit to a task that has had no round, pushes aside a report in its output folder. */
function sparesReport(plan: TaskPlan): boolean {
  return isLookAround(plan) || (plan.visit !== undefined && plan.stateBefore.rounds === 0);
}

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
