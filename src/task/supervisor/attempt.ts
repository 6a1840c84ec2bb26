import type { Duplex } from 'node:stream';
import type { OpenCode } from '../../git/code-task.ts';
import type { Findings } from '../../git/disarm.ts';
import type { NewEvent } from '../../schema/events.ts';
import type { TaskState } from '../../schema/task-state.ts';
import type { Log } from '../../store/diagnostic-log.ts';
import type { TaskPlan } from '../plan/plan.ts';
import type { Input, State } from '../policy/state.ts';
import type { LiveReport } from '../report/task-report.ts';
import type { Answer } from './tunnel.ts';

/** What every part of a running attempt shares. */
export interface Attempt {
  plan: TaskPlan;
  /** Aborts when the outcome is decided. */
  signal: AbortSignal;
  /** The fold of the journal so far. */
  state(): TaskState;
  policy(): State;
  /** Whether any of the agent's subagents is at work now. */
  hasSubagents(): boolean;
  record(event: NewEvent): void;
  /** Tells the policy. */
  tell(input: Input): void;
  log: Log;
  /** The --code folders, once a sandbox has been asked for. */
  code?: Promise<OpenCode>;
  /** Those in the output folders when an attempt began, if the one before had ended in order. */
  usersRepositories?: Promise<Findings>;
  /** Undefined for a task without a report. */
  report(): Promise<LiveReport | undefined>;
  /** The way out of an isolated sandbox. */
  proxy(): Promise<((connection: Duplex) => void) | undefined>;
}

/** What a task needs when its agent leads a team. */
export interface Leadership {
  /** Answers `codeflower team WORDS` inside the sandbox. */
  answer(words: string[]): Promise<Answer>;
  onSubagentEnded(attempt: Attempt, type: string, lastMessage: string): void;
  /** Called when the sandbox is gone, and before the report is written. */
  close(attempt: Attempt, isDone: boolean): Promise<void>;
}
