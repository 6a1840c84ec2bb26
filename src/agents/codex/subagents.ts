import * as z from 'zod/mini';
import type { AgentEvent, AgentLaunch } from '../agent.ts';
import type { Rpc } from '../json-rpc.ts';

const roleSchema = z.object({ thread: z.object({ agentRole: z.nullish(z.string()) }) });

/** A subagent is a thread of its own, whose notifications do not name its role. */
export function subagentFollower(
  rpc: Rpc,
  { onSubagentEnded, log }: AgentLaunch,
): (threadId: string, event: AgentEvent | undefined, turnStatus: string | undefined) => void {
  const lastMessages = new Map<string, string>();
  return (threadId, event, turnStatus) => {
    if (event?.type === 'said') lastMessages.set(threadId, event.text);
    if (!turnStatus) return;
    const lastMessage = lastMessages.get(threadId) ?? '';
    lastMessages.delete(threadId);
    if (turnStatus !== 'completed') return;
    rpc
      .call('thread/read', { threadId })
      .then((reply) => onSubagentEnded?.(roleSchema.parse(reply).thread.agentRole ?? '', lastMessage))
      .catch((error: unknown) => log("a subagent's role was not read", { err: error }));
  };
}
