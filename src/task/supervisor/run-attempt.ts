import type { TaskEvent } from '../../schema/events.ts';
import type { TaskResult, TaskState } from '../../schema/task-state.ts';
import { readInbox, removeMessage } from '../../store/inbox.ts';
import { Journal } from '../../store/journal.ts';
import { unwritableProject } from '../../store/task-folder.ts';
import type { TaskPlan } from '../plan/plan.ts';
import { releasePlan } from '../plan/plan.ts';
import { startEvent } from '../plan/start-event.ts';
import type { Attempt } from './attempt.ts';
import { conclude, Refusal } from './conclude.ts';
import { supervise } from './supervise.ts';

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
