import * as z from 'zod/mini';
import type { AgentEvent, AgentLaunch } from '../agent.ts';
import { todoEvents } from '../events.ts';

const text = z.catch(z.nullish(z.string()), undefined);
const saidLimit = 64_000;

export const updateSchema = z.object({
  update: z.object({
    sessionUpdate: z.string(),
    toolCallId: text,
    title: text,
    kind: text,
    status: text,
    rawInput: z.catch(
      z.optional(z.object({ command: text, filePath: text, subagent_type: text, todos: z.optional(z.unknown()) })),
      undefined,
    ),
    entries: z.optional(z.unknown()),
    content: z.catch(
      z.optional(z.union([z.object({ text }), z.array(z.object({ content: z.optional(z.object({ text })) }))])),
      undefined,
    ),
    cost: z.nullish(z.object({ amount: z.number(), currency: z.string() })),
  }),
});
type Update = z.infer<typeof updateSchema>['update'];

export interface UpdateReader {
  read(update: Update): void;
  /** Emits what the agent has said so far, and forgets the calls that it left open. */
  endTurn(): void;
  hasSubagents(): boolean;
}

/** ACP sends words in chunks and a tool call in stages. This gathers them into whole events. */
export function updateReader(
  emit: (event: AgentEvent) => void,
  onSubagentEnded?: AgentLaunch['onSubagentEnded'],
): UpdateReader {
  let said = '';
  const calls = new Map<
    string,
    { kind?: string | null | undefined; subagent?: string | undefined; text: string; isStarted: boolean }
  >();
  const flush = (): void => {
    if (said.trim()) emit({ type: 'said', text: said });
    said = '';
  };
  const read = (update: Update): void => {
    const { toolCallId: id, content, status, rawInput } = update;
    if (update.sessionUpdate === 'agent_message_chunk' && content && !Array.isArray(content))
      said += content.text ?? '';
    if (id || said.length > saidLimit) flush();
    // OpenCode's list is also the input of a tool.
    for (const todos of todoEvents(update.entries ?? rawInput?.todos)) emit(todos);
    if (!id) return;
    const call = calls.get(id) ?? { text: '', isStarted: false };
    calls.set(id, call);
    call.kind = update.kind ?? call.kind;
    call.subagent = rawInput?.subagent_type ?? call.subagent;
    call.text = rawInput?.command ?? rawInput?.filePath ?? update.title ?? call.text;
    // A pending call may not have its input yet.
    if (!call.isStarted && (rawInput?.command || (status && status !== 'pending'))) {
      call.isStarted = true;
      emit({
        type: 'tool_started',
        id,
        tool: call.kind === 'execute' ? 'shell' : (call.kind ?? 'tool'),
        text: call.text,
      });
    }
    if (status !== 'completed' && status !== 'failed') return;
    calls.delete(id);
    const output = Array.isArray(content) ? content.map((part) => part.content?.text ?? '').join('\n') : '';
    emit({ type: 'tool_ended', id, failed: status === 'failed', output });
    if (call.subagent && status === 'completed') onSubagentEnded?.(call.subagent, output);
  };
  return {
    read,
    endTurn() {
      flush();
      calls.clear();
    },
    hasSubagents: () => [...calls.values()].some(({ subagent }) => subagent),
  };
}
