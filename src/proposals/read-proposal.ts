import * as z from 'zod/mini';
import { runSpecSchema } from '../runs/run-spec.ts';
import { sourceSchema } from '../schema/spec.ts';
import { readRecord } from '../store/record.ts';
import { type TaskFolder, taskFolder } from '../store/task-folder.ts';
import { digestOf } from '../text/digest.ts';
import { UserError } from '../text/user-error.ts';
import type { ProposalFolder } from './proposal-folder.ts';
import { proposedTaskSchema, requestSchema } from './request.ts';

const workSchema = z.union([
  z.object({ run: runSpecSchema }),
  z.object({ task: z.extend(proposedTaskSchema, { agent: z.string() }), source: z.optional(sourceSchema) }),
]);
/** A request with its agents, models and commit settled. */
export type Work = z.infer<typeof workSchema>;

const revisionSchema = z.object({
  revision: z.int(),
  proposedAt: z.string(),
  title: z.string(),
  /** The top of the work tree that it was proposed in, or else that folder. */
  repository: z.string(),
  /** Where relative paths in a later revision start. */
  base: z.string(),
  request: requestSchema,
  work: workSchema,
  sections: z.array(z.object({ title: z.string(), lines: z.array(z.string()) })),
  /** A fingerprint of each variable whose value comes from the host. */
  hostValues: z.record(z.string(), z.string()),
  /** Digests of the calls that made each revision, by which a repeat is known. */
  operations: z.array(z.string()),
  /** The MCP connection that proposed it, which takes the host's steps. */
  connection: z.optional(z.string()),
});
export type Revision = z.infer<typeof revisionSchema>;

const decisionSchema = z.object({
  revision: z.int(),
  digest: z.string(),
  state: z.enum(['accepted', 'declined']),
  by: z.enum(['form', 'browser', 'terminal']),
  at: z.string(),
});
export type Decision = z.infer<typeof decisionSchema>;

export interface Proposal extends Revision {
  id: string;
  folder: ProposalFolder;
  /** Of all that is stored for this revision. */
  digest: string;
  state: 'proposed' | Decision['state'] | 'started';
  /** Only one on exactly this content. */
  decision: Decision | undefined;
  started: TaskFolder | undefined;
}

export function readProposal(folder: ProposalFolder): Proposal {
  const stored = readRecord(folder.revision, revisionSchema);
  if (!stored) throw new UserError(`${folder.directory} holds no proposal. Propose the work again.`);
  const digest = digestOf([folder.id, stored]);
  const latest = readRecord(folder.decision, decisionSchema);
  const decision = latest?.revision === stored.revision && latest.digest === digest ? latest : undefined;
  const start = readRecord(folder.start, z.object({ task: z.string().check(z.regex(/^[0-9a-f]+$/)) }));
  const started = start && taskFolder(`${folder.project}/tasks/${start.task}`);
  const state = started ? 'started' : (decision?.state ?? 'proposed');
  return { ...stored, id: folder.id, folder, digest, state, decision, started };
}
