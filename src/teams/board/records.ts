import * as z from 'zod/mini';

const statuses = ['open', 'claimed', 'done', 'failed'] as const;

export const boardTaskSchema = z.looseObject({
  id: z.string(),
  title: z.string(),
  detail: z.optional(z.string()),
  depends_on: z.array(z.string()),
  status: z.enum(statuses),
  claimed_by: z.optional(z.string()),
  lease_expires_at: z.optional(z.string()),
  result: z.optional(z.string()),
  result_meta: z.optional(z.unknown()),
  created_at: z.string(),
  updated_at: z.string(),
});
export type BoardTask = z.infer<typeof boardTaskSchema>;

export const tasksFileSchema = z.object({
  version: z.literal(1),
  tasks: z.array(boardTaskSchema),
});

export const boardStateSchema = z.looseObject({
  version: z.literal(1),
  team: z.string(),
  goal: z.string(),
  status: z.enum(['active', 'finished']),
  members: z.record(
    z.string(),
    z.looseObject({ agent_id: z.string(), nickname: z.optional(z.string()), bound_at: z.string() }),
  ),
  created_at: z.string(),
  finished_at: z.optional(z.string()),
  finish_status: z.optional(z.enum(['ok', 'partial'])),
});
export type BoardState = z.infer<typeof boardStateSchema>;

export const noteKinds = ['note', 'handoff', 'decision'] as const;

export const boardNoteSchema = z.looseObject({
  ts: z.string(),
  actor: z.string(),
  kind: z.enum(noteKinds),
  text: z.string(),
  task_id: z.optional(z.string()),
});
export type BoardNote = z.infer<typeof boardNoteSchema>;
