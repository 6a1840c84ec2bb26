import * as z from 'zod/mini';
import type { AgentEvent, AgentFault, AgentLaunch } from '../agent.ts';
import { planEvents } from '../plan-steps.ts';

const text = z.optional(z.string());

const blockSchema = z.object({
  type: z.string(),
  text,
  id: text,
  name: text,
  input: z.optional(z.record(z.string(), z.unknown())),
  tool_use_id: text,
  is_error: z.optional(z.boolean()),
  content: z.catch(z.optional(z.union([z.string(), z.array(z.object({ text }))])), undefined),
});

/** The parts of stream-json that the driver reads, from any kind of line. */
export const lineSchema = z.object({
  type: z.string(),
  subtype: text,
  session_id: text,
  request_id: text,
  request: z.optional(z.object({ subtype: z.string() })),
  response: z.optional(z.object({ request_id: z.string(), error: text, response: z.optional(z.unknown()) })),
  message: z.catch(z.optional(z.object({ model: text, content: z.array(blockSchema) })), undefined),
  is_error: z.optional(z.boolean()),
  result: text,
  errors: z.optional(z.array(z.string())),
  terminal_reason: text,
  total_cost_usd: z.optional(z.number()),
  user_message_uuids: z.optional(z.array(z.string())),
});
export type Line = z.infer<typeof lineSchema>;

export function eventsOf({ type, message }: Line): AgentEvent[] {
  // Claude Code also puts its own errors and command output in the model's mouth.
  if (!message || message.model === '<synthetic>') return [];
  return message.content.flatMap((block): AgentEvent[] => {
    if (type === 'assistant' && block.type === 'text' && block.text) return [{ type: 'said', text: block.text }];
    if (block.type === 'tool_use') {
      const plan = block.name === 'TodoWrite' ? planEvents(block.input?.todos) : [];
      const { command, file_path, pattern, url, query, skill, description } = block.input ?? {};
      const subject =
        command ?? file_path ?? pattern ?? url ?? query ?? skill ?? description ?? JSON.stringify(block.input);
      return [
        {
          type: 'tool_started',
          id: block.id ?? '',
          tool: block.name === 'Bash' ? 'shell' : (block.name ?? ''),
          text: plan.length > 0 ? 'the plan' : String(subject),
        },
        ...plan,
      ];
    }
    if (block.type !== 'tool_result') return [];
    return [
      { type: 'tool_ended', id: block.tool_use_id ?? '', failed: block.is_error ?? false, output: outputOf(block) },
    ];
  });
}

/** A subagent's last message is the result of the call that started it. */
export function subagentFollower({ onSubagentEnded }: AgentLaunch): (line: Line) => void {
  const running = new Map<string | undefined, string>();
  return ({ message }) => {
    for (const block of message?.content ?? []) {
      const started = block.input?.subagent_type;
      if (typeof started === 'string') running.set(block.id, started);
      const ended = block.type === 'tool_result' && running.get(block.tool_use_id);
      if (ended && running.delete(block.tool_use_id) && !block.is_error) onSubagentEnded?.(ended, outputOf(block));
    }
  };
}

function outputOf({ content = '' }: z.infer<typeof blockSchema>): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? '').join('\n') : content;
}

/** Every failure has the subtype "success" too, so only is_error counts. */
export function faultOf({ is_error, result, errors, terminal_reason = '' }: Line): AgentFault | undefined {
  if (!is_error) return undefined;
  const isOverflow = ['prompt_too_long', 'blocking_limit', 'rapid_refill_breaker'].includes(terminal_reason);
  return { kind: isOverflow ? 'overflow' : 'error', message: result ?? errors?.join(' ') ?? terminal_reason };
}
