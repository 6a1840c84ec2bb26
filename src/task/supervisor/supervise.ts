import { leftScratch, removeScratch } from '../../sandbox/scratch.ts';
import type { NewEvent } from '../../schema/events.ts';
import { diagnosticLog } from '../../store/diagnostic-log.ts';
import type { Journal } from '../../store/journal.ts';
import { isOutOfSpace, messageOf } from '../../text/user-error.ts';
import type { TaskPlan } from '../plan/plan.ts';
import { decide } from '../policy/policy.ts';
import { type Ending, type Input, initialState } from '../policy/state.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import type { Attempt } from './attempt.ts';
import { isLookAround } from './conclude.ts';
import { projectIsFull } from './disk-space.ts';
import { Supervisor } from './supervisor.ts';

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
        report ??= import('../report/live-report.ts').then(({ LiveReport }) => new LiveReport(attempt));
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
