import type { AgentSession } from '../../agents/agent.ts';
import { type InboxMessage, readInbox, removeMessage } from '../../store/inbox.ts';
import { guidanceOf } from '../prompts/prompts.ts';
import type { Attempt } from './attempt.ts';

/** Acts on what `steer`, `pause`, `resume` and `cancel` leave in the task's inbox. */
export class Mailbox {
  /** Guidance that the model has not seen yet. It stays in the inbox until then, so a crash loses none. */
  readonly waiting: InboxMessage[] = [];
  readonly #attempt: Attempt;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  check(session: AgentSession | undefined): void {
    const { plan, record, tell, policy } = this.#attempt;
    for (const message of readInbox(plan.task)) {
      const { id, kind, text } = message;
      if (this.waiting.some((known) => known.id === id)) continue;
      if (kind === 'steer') {
        this.waiting.push(message);
        record({ type: 'guidance', id, text, status: 'queued' });
        if (policy().activity === 'turn') session?.steer(guidanceOf(message));
        tell({ type: 'guidance', waiting: this.waiting.length });
        continue;
      }
      if (kind === 'cancel') tell({ type: 'stop', outcome: 'interrupted', summary: 'The task was cancelled.' });
      else tell({ type: 'pause', isPaused: kind === 'pause' });
      removeMessage(plan.task, id);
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
  noteCarried(messages: InboxMessage[]): void {
    this.#close(
      this.waiting.filter((message) => messages.includes(message)),
      'delivered',
    );
  }

  giveUp(): void {
    this.check(undefined);
    this.#close([...this.waiting], 'undelivered');
  }

  #close(messages: InboxMessage[], status: 'delivered' | 'undelivered'): void {
    for (const message of messages) {
      this.waiting.splice(this.waiting.indexOf(message), 1);
      this.#attempt.record({ type: 'guidance', id: message.id, text: message.text, status });
      removeMessage(this.#attempt.plan.task, message.id);
      this.#attempt.tell({ type: 'guidance', waiting: this.waiting.length });
    }
  }
}
