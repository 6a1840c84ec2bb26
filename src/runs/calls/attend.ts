import type { TaskEvent } from '../../schema/events.ts';
import type { TaskState } from '../../schema/task-state.ts';
import type { Budget } from '../../task/plan/budget.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import { runAttempt } from '../../task/supervisor/run-attempt.ts';
import { messageOf } from '../../text/user-error.ts';
import type { Assignment } from '../flow.ts';
import type { RunningRun } from '../running-run.ts';

/** Runs a call's task, and copies to the run's journal what it spends and what a watcher wants to see. */
export async function attend(
  running: RunningRun,
  assignment: Assignment,
  plan: TaskPlan,
  told: string[] = [],
): Promise<TaskState> {
  const { key, step, kind, by, subject } = assignment;
  const { record, mailbox, halted } = running;
  record({ type: 'call_started', key, step: step.id, kind, by, subject, task: plan.task.id });
  let last = plan.stateBefore;
  // A call's own budget is what was left when it began, and others may have spent since.
  const sharedBudget = (): Budget => ({
    ...running.spec.settings,
    usage: running.usage(),
    sharers: running.running.size,
  });
  const attempt = runAttempt({ ...plan, sharedBudget }, (event, state) => {
    last = state;
    if (event.type === 'tokens' || event.type === 'said') mailbox.noteDelivered(told);
    if (event.type === 'guidance' && event.status === 'delivered') mailbox.noteDelivered([event.id]);
    passOn(running, key, event);
  });
  const exclude = mailbox.include(plan.task, kind !== 'check', told);
  running.running.add(attempt);
  if (halted.aborted && halted.reason.outcome === 'interrupted') attempt.stop('interrupted', messageOf(halted.reason));
  try {
    await attempt.result;
    return last;
  } finally {
    exclude();
    running.running.delete(attempt);
  }
}

function passOn({ record, running }: RunningRun, key: string, event: TaskEvent): void {
  const named = (text: string): string => (running.size > 1 ? `[${key}] ${text}` : text);
  switch (event.type) {
    case 'wrap_up':
      if (event.reason === 'out_of_budget') for (const attempt of running) attempt.endBudget();
      break;
    case 'said':
    case 'notice':
      record({ ...event, text: named(event.text) });
      break;
    case 'tool_started':
      record({ ...event, id: `${key} ${event.id}`, text: named(event.text) });
      break;
    case 'tool_ended':
      record({ ...event, id: `${key} ${event.id}`, output: event.failed ? event.output : '' });
      break;
    case 'tokens':
    case 'cost':
    case 'wait':
    case 'restart':
    case 'denied':
    case 'commit':
    case 'check_started':
      record(event);
  }
}
