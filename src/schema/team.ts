import * as z from 'zod/mini';

/** What a task keeps of the team that its agent leads. */
export const ledTeamSchema = z.object({
  name: z.string(),
  goal: z.string(),
  /** The real path of the folder that holds the boards. */
  stateDirectory: z.string(),
  /** Its code is then mounted read-only. */
  isReadOnly: z.boolean(),
  members: z.array(z.string()),
  /** The members' definitions, by their paths in the sandbox. */
  files: z.record(z.string(), z.string()),
});
export type LedTeam = z.infer<typeof ledTeamSchema>;
