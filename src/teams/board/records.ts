import * as z from 'zod/mini';

const statuses = ['open', 'claimed', 'done', 'failed'] as const;

/** These are built on demand, as a command needs at most one of them. */
export const boardTaskSchema = z.lazy(() =>
  z.looseObject({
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
  }),
);
export type BoardTask = z.infer<typeof boardTaskSchema>;

export const tasksFileSchema = z.object({
  version: z.literal(1),
  tasks: z.custom<BoardTask[]>().check(findDamagedTask),
});

export const boardStateSchema = z.lazy(() =>
  z.looseObject({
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
  }),
);
export type BoardState = z.infer<typeof boardStateSchema>;

export const noteKinds = ['note', 'handoff', 'decision'] as const;

export const boardNoteSchema = z.lazy(() =>
  z.looseObject({
    ts: z.string(),
    actor: z.string(),
    kind: z.enum(noteKinds),
    text: z.string(),
    task_id: z.optional(z.string()),
  }),
);
export type BoardNote = z.infer<typeof boardNoteSchema>;

function findDamagedTask({ value, issues }: z.core.ParsePayload<unknown>): void {
  if (!Array.isArray(value)) return void issues.push({ code: 'custom', input: value });
  const index = value.findIndex((task) => !isBoardTask(task));
  if (index >= 0) issues.push({ code: 'custom', input: value[index], path: [index] });
}

/** What boardTaskSchema takes, but faster. A command reads every task, and the schema needs 20 ms for 1,000. */
function isBoardTask(task: Partial<BoardTask> | null): boolean {
  return (
    isText(task?.id) &&
    isText(task.title) &&
    isText(task.created_at) &&
    isText(task.updated_at) &&
    isOptionalText(task.detail) &&
    isOptionalText(task.claimed_by) &&
    isOptionalText(task.lease_expires_at) &&
    isOptionalText(task.result) &&
    statuses.includes(task.status as BoardTask['status']) &&
    Array.isArray(task.depends_on) &&
    task.depends_on.every(isText)
  );
}

function isOptionalText(value: unknown): boolean {
  return value === undefined || isText(value);
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}
