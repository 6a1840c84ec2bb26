import * as z from 'zod/mini';
import type { AgentEvent, AgentLaunch } from '../agent.ts';
import type { Rpc } from '../json-rpc.ts';

const roleSchema = z.object({ thread: z.object({ agentRole: z.nullish(z.string()) }) });

/** A subagent is a thread of its own, whose turn can outlast the main agent's. */
export class Subagents {
  /** The running turn of each thread. */
  readonly turns = new Map<string, string>();
  readonly #lastMessages = new Map<string, string>();
  readonly #rpc: Rpc;
  readonly #launch: AgentLaunch;

  constructor(rpc: Rpc, launch: AgentLaunch) {
    this.#rpc = rpc;
    this.#launch = launch;
  }

  follow(threadId: string, event: AgentEvent | undefined, turn: { id: string; status: string } | undefined): void {
    if (event?.type === 'said') this.#lastMessages.set(threadId, event.text);
    if (!turn) return;
    if (turn.status === 'inProgress') this.turns.set(threadId, turn.id);
    else this.turns.delete(threadId);
    const lastMessage = this.#lastMessages.get(threadId) ?? '';
    this.#lastMessages.delete(threadId);
    if (turn.status !== 'completed') return;
    // Its notifications do not name its role.
    this.#rpc
      .call('thread/read', { threadId })
      .then((reply) => this.#launch.onSubagentEnded?.(roleSchema.parse(reply).thread.agentRole ?? '', lastMessage))
      .catch((error: unknown) => this.#launch.log("a subagent's role was not read", { err: error }));
  }
}
