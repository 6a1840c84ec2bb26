import type { Config } from '../config/config.ts';
import type { NewEvent } from '../schema/events.ts';
import type { Outcome } from '../schema/outcome.ts';
import type { Usage } from '../schema/task-state.ts';
import type { Mailbox } from '../store/inbox.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import type { TaskPlan } from '../task/plan/plan.ts';
import type { RunningAttempt } from '../task/supervisor/run-attempt.ts';
import type { Step } from './plan/steps.ts';
import type { RunSpec } from './run-spec.ts';
import type { RunState } from './run-state.ts';

/** What every part of a running run shares. */
export interface RunningRun {
  run: TaskFolder;
  spec: RunSpec;
  config: Config;
  steps: Step[];
  state(): RunState;
  usage(): Usage;
  record(event: NewEvent): void;
  mailbox: Mailbox;
  /** The calls' tasks that are at work. */
  tasks: Map<TaskPlan, RunningAttempt>;
  /** By their keys, the calls that wait for an answer. Each records its answer before it returns. */
  awaited: Map<string, (text: string) => void>;
  /** Aborts, with a Halt, when no more calls may begin. */
  halted: AbortSignal;
  /** The checks' checkouts that are being removed. */
  removals: Promise<void>[];
  callsTaken: number;
}

/** What every later step is told. */
export function guidanceFor({ state }: RunningRun): { ids: string[]; texts: string[] } {
  const guidance = state().guidance.filter(({ status }) => status !== 'undelivered');
  return { ids: guidance.map(({ id }) => id), texts: guidance.map(({ text }) => text) };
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
