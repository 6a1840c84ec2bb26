import type { NewEvent } from '../schema/events.ts';
import { post, readInbox, removeMessage } from '../store/inbox.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import type { RunState } from './run-state.ts';

export interface Post {
  run: TaskFolder;
  state(): RunState;
  record(event: NewEvent): void;
  cancel(): void;
}

/** Acts on the run's inbox, and passes on to the steps' tasks what is meant for them. */
export class RunMailbox {
  readonly #post: Post;
  /** The tasks at work, and whether each has an agent to steer. */
  readonly #tasks = new Map<TaskFolder, boolean>();
  /** From the ID of a message to a step, to that of the guidance. */
  readonly #passedOn = new Map<string, string>();
  readonly #awaited = new Map<string, ((text: string) => void) | undefined>();

  constructor(given: Post) {
    this.#post = given;
    // A pause or a cancel was meant for the attempt that is over.
    for (const { id, kind } of readInbox(given.run))
      if (kind !== 'steer' && kind !== 'answer') removeMessage(given.run, id);
  }

  check(): void {
    const { run, state, record, cancel } = this.#post;
    for (const { id, kind, text, to = '' } of readInbox(run)) {
      if (kind === 'steer') {
        if (!state().guidance.some((known) => known.id === id)) this.#queue(id, text);
        continue;
      }
      if (kind === 'answer') {
        const take = this.#awaited.get(to);
        // After a restart, its question is asked again in a moment.
        if (!take && state().calls.some(({ key, result }) => key === to && !result)) continue;
        this.#awaited.delete(to);
        take?.(text);
      } else if (kind === 'cancel') cancel();
      else if (state().isPaused !== (kind === 'pause')) {
        for (const task of this.#tasks.keys()) post(task, kind);
        record({ type: 'pause', isPaused: kind === 'pause' });
      }
      removeMessage(run, id);
    }
  }

  /** Returns the call that ends it. `told` are the IDs of the guidance that its prompt has. */
  include(task: TaskFolder, hasAgent: boolean, told: string[]): () => void {
    const { guidance, isPaused } = this.#post.state();
    this.#tasks.set(task, hasAgent);
    if (isPaused) post(task, 'pause');
    for (const { id, text, status } of hasAgent ? guidance : [])
      if (status === 'queued' && !told.includes(id)) this.#passedOn.set(post(task, 'steer', text), id);
    return () => this.#tasks.delete(task);
  }

  /** `take` must record the answer before it returns, as the message is then removed. */
  await(key: string, take: ((text: string) => void) | undefined): void {
    this.#awaited.set(key, take);
  }

  /** What every later step is told. */
  guidance(): RunState['guidance'] {
    return this.#post.state().guidance.filter(({ status }) => status !== 'undelivered');
  }

  /** Takes the IDs of guidance, and of the messages that passed it on. */
  noteDelivered(ids: string[]): void {
    const own = ids.map((id) => this.#passedOn.get(id) ?? id);
    this.#close('delivered', ({ id }) => own.includes(id));
  }

  giveUp(): void {
    this.check();
    this.#close('undelivered', () => true);
  }

  #queue(id: string, text: string): void {
    this.#post.record({ type: 'guidance', id, text, status: 'queued' });
    for (const [task, hasAgent] of this.#tasks) if (hasAgent) this.#passedOn.set(post(task, 'steer', text), id);
  }

  #close(status: 'delivered' | 'undelivered', isMeant: (guidance: { id: string }) => boolean): void {
    const { run, state, record } = this.#post;
    for (const { id, text } of state().guidance.filter((each) => each.status === 'queued' && isMeant(each))) {
      record({ type: 'guidance', id, text, status });
      removeMessage(run, id);
    }
  }
}
