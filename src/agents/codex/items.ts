import * as z from 'zod/mini';
import type { AgentEvent, AgentFault, AgentLaunch } from '../agent.ts';
import type { Rpc } from '../json-rpc.ts';

const text = z.catch(z.nullish(z.string()), undefined);

const itemSchema = z.object({
  type: z.string(),
  id: z.string(),
  text,
  status: text,
  command: text,
  commandActions: z.optional(z.array(z.object({ command: z.string() }))),
  aggregatedOutput: text,
  changes: z.optional(z.array(z.object({ path: z.string() }))),
  server: text,
  tool: text,
  query: text,
  path: text,
  prompt: text,
});

export const notificationSchema = z.object({
  threadId: z.optional(z.string()),
  item: z.optional(itemSchema),
  turn: z.optional(
    z.object({
      id: z.string(),
      status: z.string(),
      error: z.nullish(z.object({ message: z.string(), codexErrorInfo: z.optional(z.unknown()) })),
    }),
  ),
  toModel: text,
  plan: z.optional(z.unknown()),
  questions: z.catch(z.optional(z.array(z.object({ id: z.string() }))), undefined),
});
type Notification = z.infer<typeof notificationSchema>;

const notTools = [
  'userMessage',
  'hookPrompt',
  'agentMessage',
  'functionCallOutput',
  'plan',
  'reasoning',
  'subAgentActivity',
  'contextCompaction',
];

export function eventOf(item: z.infer<typeof itemSchema>, isCompleted: boolean): AgentEvent | undefined {
  const { id, type } = item;
  if (type === 'agentMessage' && isCompleted && item.text) return { type: 'said', text: item.text };
  if (notTools.includes(type)) return undefined;
  if (isCompleted)
    return { type: 'tool_ended', id, failed: item.status === 'failed', output: item.aggregatedOutput ?? '' };
  if (type === 'commandExecution') {
    // `command` has the shell and its quoting around it.
    const [only, ...others] = item.commandActions ?? [];
    return {
      type: 'tool_started',
      id,
      tool: 'shell',
      text: only && others.length === 0 ? only.command : (item.command ?? ''),
    };
  }
  const subject =
    item.changes?.map(({ path }) => path).join(' ') ?? item.query ?? item.path ?? item.prompt ?? item.server;
  return { type: 'tool_started', id, tool: item.tool ?? type, text: subject ?? '' };
}

export function faultOf({ status, error }: NonNullable<Notification['turn']>): AgentFault | undefined {
  if (status !== 'failed') return undefined;
  const info = String(error?.codexErrorInfo);
  const kind =
    info === 'contextWindowExceeded' ? 'overflow' : /^(cyber|bio|misalignment)Policy/.test(info) ? 'refusal' : 'error';
  return { kind, message: error?.message ?? 'the turn failed' };
}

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
