import type { AgentSession } from '../../agents/agent.ts';
import { type Letter, readInbox, removeLetter } from '../../store/inbox.ts';
import { guidanceOf } from '../prompts/prompts.ts';
import type { Attempt } from './attempt.ts';

/** Acts on what `steer`, `pause`, `resume` and `cancel` leave in the task's inbox. */
export class Mailbox {
  /** Guidance that the model has not seen yet. It stays in the inbox until then, so a crash loses none. */
  readonly waiting: Letter[] = [];
  readonly #attempt: Attempt;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  check(session: AgentSession | undefined): void {
    const { plan, record, tell, policy } = this.#attempt;
    for (const letter of readInbox(plan.task)) {
      const { id, kind, text } = letter;
      if (this.waiting.some((known) => known.id === id)) continue;
      if (kind === 'steer') {
        this.waiting.push(letter);
        record({ type: 'guidance', id, text, status: 'queued' });
        if (policy().activity === 'turn') session?.steer(guidanceOf(letter));
        tell({ type: 'guidance', waiting: this.waiting.length });
        continue;
      }
      if (kind === 'cancel') tell({ type: 'stop', outcome: 'interrupted', summary: 'The task was cancelled.' });
      else tell({ type: 'pause', isPaused: kind === 'pause' });
      removeLetter(plan.task, id);
    }
  }

  /** Guidance is delivered when its ID is in a request to the model, whatever the agent says. */
  noteRequest(body: Buffer): void {
    this.#close(
      this.waiting.filter(({ id }) => body.includes(`(${id})`)),
      'delivered',
    );
  }

  /** For an agent that has no gateway, it has to be enough that a turn carries the guidance. */
  noteCarried(letters: Letter[]): void {
    this.#close(
      this.waiting.filter((letter) => letters.includes(letter)),
      'delivered',
    );
  }

  giveUp(): void {
    this.check(undefined);
    this.#close([...this.waiting], 'undelivered');
  }

  #close(letters: Letter[], status: 'delivered' | 'undelivered'): void {
    for (const letter of letters) {
      this.waiting.splice(this.waiting.indexOf(letter), 1);
      this.#attempt.record({ type: 'guidance', id: letter.id, text: letter.text, status });
      removeLetter(this.#attempt.plan.task, letter.id);
      this.#attempt.tell({ type: 'guidance', waiting: this.waiting.length });
    }
  }
}
