import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import type { Config } from '../config/config.ts';
import { type ProjectFlags, searchScope } from '../config/project.ts';
import { userPath } from '../paths/user-path.ts';
import { runSpecSchema } from '../runs/run-spec.ts';
import { sourceSchema } from '../schema/spec.ts';
import { projectsIn, type SearchScope } from '../store/find-task.ts';
import { withLease } from '../store/lease.ts';
import { readRecord, writeRecord } from '../store/record.ts';
import { type TaskFolder, taskFolder } from '../store/task-folder.ts';
import { digestOf } from '../text/digest.ts';
import { UserError } from '../text/user-error.ts';
import { proposedTaskSchema, requestSchema } from './request.ts';

export type ProposalFolder = ReturnType<typeof proposalFolder>;

/** `directory` is PROJECT/proposals/ID. */
export function proposalFolder(directory: string) {
  return {
    id: basename(directory),
    directory,
    project: dirname(dirname(directory)),
    revision: join(directory, 'proposal.json'),
    decision: join(directory, 'decision.json'),
    start: join(directory, 'start.json'),
    lease: join(directory, 'lease'),
  };
}

/** Whether an ID or a folder is a proposal's. A task's ID has only hexadecimal digits. */
export function isProposalName(name: string): boolean {
  return /^p-[0-9a-f]+$/.test(basename(name));
}

/** By its folder, or the start of its ID. */
export function locateProposal(name: string, flags: ProjectFlags, config: Config): ProposalFolder {
  if (name.includes('/') && existsSync(proposalFolder(userPath(name)).revision))
    return proposalFolder(realpathSync(userPath(name)));
  const found = listProposals(searchScope(flags, config)).filter(
    ({ id }) => isProposalName(name) && id.startsWith(name),
  );
  const [folder, second] = found;
  if (!folder) throw new UserError(`There is no proposal "${name}". Give its ID, such as p-3f9a01c2, or its folder.`);
  if (second)
    throw new UserError(
      `"${name}" fits several proposals. Give a folder, such as ${folder.directory} or ${second.directory}.`,
    );
  return folder;
}

export function listProposals(scope: SearchScope): ProposalFolder[] {
  return projectsIn(scope)
    .map((project) => join(project, 'proposals'))
    .flatMap((parent) => (existsSync(parent) ? readdirSync(parent).map((id) => proposalFolder(join(parent, id))) : []))
    .filter(({ id, revision }) => isProposalName(id) && existsSync(revision));
}

/** Revising, deciding and starting take turns. */
export function withProposalLease<T>(folder: ProposalFolder, work: () => Promise<T>): Promise<T> {
  return withLease(folder.lease, { signal: new AbortController().signal, pollMs: 50 }, work);
}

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
type Decision = z.infer<typeof decisionSchema>;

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
  if (!stored) throw new UserError(`${folder.directory} has no proposal. Propose the work again.`);
  const digest = digestOf([folder.id, stored]);
  const latest = readRecord(folder.decision, decisionSchema);
  const decision = latest?.revision === stored.revision && latest.digest === digest ? latest : undefined;
  const start = readRecord(folder.start, z.object({ task: z.string().check(z.regex(/^[0-9a-f]+$/)) }));
  const started = start && taskFolder(`${folder.project}/tasks/${start.task}`);
  const state = started ? 'started' : (decision?.state ?? 'proposed');
  return { ...stored, id: folder.id, folder, digest, state, decision, started };
}

/** What the person had in front of them. */
export type Shown = Pick<Decision, 'revision' | 'digest'>;

/** The caller has had a person accept. It starts nothing, and a repeat changes nothing. */
export function acceptProposal(folder: ProposalFolder, shown: Shown, by: Decision['by']): Promise<Proposal> {
  return decide(folder, shown, by, 'accepted');
}

/** A person can still accept it later. */
export function declineProposal(folder: ProposalFolder, shown: Shown, by: Decision['by']): Promise<Proposal> {
  return decide(folder, shown, by, 'declined');
}

export function refuseStale({ id, revision }: Proposal, wanted: number): void {
  if (wanted !== revision)
    throw new UserError(
      `Proposal ${id} is at revision ${revision}, so revision ${wanted} is void. Read the current one.`,
    );
}

function decide(folder: ProposalFolder, shown: Shown, by: Decision['by'], state: Decision['state']): Promise<Proposal> {
  return withProposalLease(folder, async () => {
    const proposal = readProposal(folder);
    const { id, revision, digest, started, decision } = proposal;
    refuseStale(proposal, shown.revision);
    if (shown.digest !== digest) throw new UserError(`Proposal ${id} is not what was shown. Read it again.`);
    if (decision?.state === state) return proposal;
    if (started) throw new UserError(`Proposal ${id} has been started. To stop it: codeflower cancel ${started.id}`);
    writeRecord(folder.decision, { revision, digest, state, by, at: new Date().toISOString() } satisfies Decision);
    return readProposal(folder);
  });
}
