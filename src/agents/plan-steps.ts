import * as z from 'zod/mini';
import type { PlanStep } from '../schema/events.ts';
import type { AgentEvent } from './agent.ts';

const stepLimit = 50;

/** Each agent has its own name for a step's text. */
const listSchema = z.array(
  z.object({ content: z.optional(z.string()), step: z.optional(z.string()), status: z.string() }),
);

/** Empty unless `list` is an agent's to-do list. */
export function planEvents(list: unknown): AgentEvent[] {
  const items = listSchema.safeParse(list).data;
  if (!items) return [];
  const steps = items
    .filter(({ status }) => !['cancelled', 'deleted'].includes(status))
    .slice(0, stepLimit)
    .map(({ content, step, status }) => ({ text: content ?? step ?? '', status: statusOf(status) }));
  return [{ type: 'plan', steps }];
}

function statusOf(status: string): PlanStep['status'] {
  return status === 'completed' ? status : /^in_?progress$/i.test(status) ? 'in_progress' : 'pending';
}
