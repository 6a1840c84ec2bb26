import * as z from 'zod/mini';

/** One piece of a request, in the same form for all three APIs. */
export interface Entry {
  role: string;
  text: string;
}

export interface OfferedTool {
  name: string;
  namespace: string | undefined;
  /** True for Codex's `exec`, which takes JavaScript. Any other tool takes a JSON object. */
  takesText: boolean;
  definition: string;
}

const toolSchema = z.looseObject({
  type: z.optional(z.string()),
  name: z.optional(z.string()),
  description: z.optional(z.string()),
  get function() {
    return z.optional(toolSchema);
  },
  get tools() {
    return z.optional(z.array(toolSchema));
  },
});
type Tool = z.infer<typeof toolSchema>;

/** A message, or a part of one. */
const itemSchema = z.looseObject({
  type: z.optional(z.string()),
  role: z.optional(z.string()),
  text: z.optional(z.string()),
  tools: z.optional(z.array(toolSchema)),
  get content(): z.ZodMiniType<Content> {
    return contentSchema;
  },
  get output(): z.ZodMiniType<Content> {
    return contentSchema;
  },
});
type Content = string | Item[] | null | undefined;
interface Item extends Record<string, unknown> {
  type?: string | undefined;
  role?: string | undefined;
  text?: string | undefined;
  tools?: Tool[] | undefined;
  content?: Content;
  output?: Content;
}
const contentSchema: z.ZodMiniType<Content> = z.nullish(z.union([z.string(), z.array(itemSchema)]));

const bodySchema = z.object({
  system: contentSchema,
  instructions: contentSchema,
  messages: z.optional(z.array(itemSchema)),
  input: z.optional(z.array(itemSchema)),
  tools: z.optional(z.array(toolSchema)),
});

export const modelRole = 'assistant';

/** All that the model is given in one request. */
export function readTranscript(body: unknown): { entries: Entry[]; tools: OfferedTool[] } {
  const { system, instructions, messages = [], input = [], tools = [] } = bodySchema.parse(body);
  return {
    entries: [...entriesOf(system ?? instructions, 'system'), ...entriesOf([...messages, ...input], 'user')],
    tools: offered([...tools, ...input.flatMap((item) => item.tools ?? [])]),
  };
}

/** An entry that is there twice now, and was there once before, is new once. */
export function newEntries(entries: Entry[], before: Entry[]): Entry[] {
  const counts = new Map<string, number>();
  for (const { text } of before) counts.set(text, (counts.get(text) ?? 0) + 1);
  return entries.filter(({ text }) => {
    const left = counts.get(text) ?? 0;
    counts.set(text, left - 1);
    return left <= 0;
  });
}

function entriesOf(content: Content, role: string): Entry[] {
  if (typeof content === 'string') return [{ role, text: content }];
  return (content ?? []).flatMap((item) => {
    const { type = '', cache_control: _, ...rest } = item;
    if (item.tools) return [];
    if (item.tool_calls) return [{ role: modelRole, text: JSON.stringify(item.tool_calls) }];
    if (/^tool_use$|_call$/.test(type)) return [{ role: modelRole, text: JSON.stringify(rest) }];
    const ownRole = /^tool_result$|_output$/.test(type) ? 'tool' : (item.role ?? role);
    const inner = item.text ?? item.content ?? item.output;
    if (inner !== undefined) return entriesOf(inner, ownRole);
    // A picture comes as megabytes of base64.
    return [{ role: ownRole, text: `[${type}] ${JSON.stringify(rest).slice(0, 2_000)}` }];
  });
}

function offered(tools: Tool[], namespace?: string): OfferedTool[] {
  return tools.flatMap((tool) => {
    if (tool.type === 'namespace') return offered(tool.tools ?? [], tool.name);
    const { name = tool.type ?? '', description = '', ...rest } = tool.function ?? tool;
    const definition = `${description}\n\n${JSON.stringify(rest, null, 2)}`;
    return { name, namespace, takesText: tool.type === 'custom', definition };
  });
}
