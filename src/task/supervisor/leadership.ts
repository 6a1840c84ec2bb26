import type { Answer } from './agent-commands.ts';
import type { Attempt } from './attempt.ts';

/** What a task needs when its agent leads a team. */
export interface Leadership {
  /** Answers `codeflower team WORDS` inside the sandbox. */
  answer(words: string[]): Promise<Answer>;
  onSubagentEnded(attempt: Attempt, type: string, lastMessage: string): void;
  /** Called when the sandbox is gone, and before the report is written. */
  close(attempt: Attempt, isDone: boolean): Promise<void>;
}
