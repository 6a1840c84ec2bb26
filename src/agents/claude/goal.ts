import type { AgentLaunch, Turn, TurnEnd } from '../agent.ts';
import type { Control } from './choices.ts';
import type { Line } from './messages.ts';

export interface Conversation {
  control: Control;
  ask(content: string, shouldQuery?: boolean): Promise<TurnEnd>;
}

/**
 * Sets Claude Code's own goal. Our Stop hook holds its loop, so the verdict that it asks the model for at every stop,
 * on the whole conversation, would be paid for and thrown away. Turning hooks off once the goal is set spares that call.
 */
export class Goal {
  /** Settles once it is decided whether the next stop costs a verdict. */
  spared: Promise<void> = Promise.resolve();
  readonly #launch: AgentLaunch;
  readonly #conversation: Conversation;
  #text: string | undefined;
  #isBeingSet = false;
  #isInterrupted = false;
  #areHooksOff = false;

  constructor(launch: AgentLaunch, conversation: Conversation) {
    this.#launch = launch;
    this.#conversation = conversation;
    // A goal survives a resume, and no real one is empty.
    this.#text = launch.conversation ? '' : undefined;
  }

  async runTurn({ goal, message }: Turn): Promise<TurnEnd> {
    const ask: Conversation['ask'] = async (...words) => (this.#isInterrupted ? {} : this.#conversation.ask(...words));
    this.#isInterrupted = false;
    if (goal === this.#text) return ask(message || 'Go on.');
    this.#text = goal;
    // /goal is refused while hooks are off.
    if (this.#areHooksOff) await this.#turnHooks('on');
    if (goal === undefined) return ask('/goal clear').then(() => ask(message));
    if (message) await ask(message, false);
    this.#isBeingSet = true;
    const end = await ask(`/goal ${goal}`);
    // A repository's settings can rule goals out. The task must arrive all the same.
    return this.#isBeingSet && !end.fault ? ask(goal) : end;
  }

  notice({ type, message }: Line): void {
    if (!this.#isBeingSet || type !== 'assistant' || message?.model === '<synthetic>') return;
    this.#isBeingSet = false;
    this.spared = this.#spareVerdict().catch(() => undefined);
  }

  noteInterrupt(): void {
    this.#isInterrupted = true;
  }

  /** A repository's own hooks matter more than the saving. */
  async #spareVerdict(): Promise<void> {
    const { channel, directory } = this.#launch;
    const hasOwnSettings = (await channel.list(`${directory}/.claude`)).length > 0;
    if (!hasOwnSettings && this.#text) await this.#turnHooks('off');
  }

  #turnHooks(state: 'on' | 'off'): Promise<unknown> {
    this.#areHooksOff = state === 'off';
    return this.#conversation.control('apply_flag_settings', { settings: { disableAllHooks: this.#areHooksOff } });
  }
}
