import type { NewEvent } from '../schema/events.ts';
import type { Outcome } from '../schema/outcome.ts';
import type { Usage } from '../schema/task-state.ts';
import type { RunningAttempt } from '../task/supervisor/run-attempt.ts';
import type { Step } from './plan/steps.ts';
import type { RunMailbox } from './run-mailbox.ts';
import type { RunState } from './run-state.ts';
import type { RunPlace } from './step-task.ts';

/** What every part of a running run shares. */
export interface RunningRun extends RunPlace {
  steps: Step[];
  state(): RunState;
  usage(): Usage;
  record(event: NewEvent): void;
  mailbox: RunMailbox;
  running: Set<RunningAttempt>;
  /** Aborts, with a Halt, when no more calls may begin. */
  halted: AbortSignal;
  /** Of the checks' checkouts, under way. */
  removals: Promise<void>[];
  callsTaken: number;
}

/** Ends a run before its plan does. It can be resumed. */
export class Halt extends Error {
  readonly outcome: Exclude<Outcome, 'done'>;
  readonly retryAt: string | undefined;

  constructor(outcome: Halt['outcome'], message: string, retryAt?: string) {
    super(message);
    this.outcome = outcome;
    this.retryAt = retryAt;
  }
}
