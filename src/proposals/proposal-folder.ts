import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Config } from '../config/config.ts';
import { type ProjectFlags, searchScope } from '../config/project.ts';
import { userPath } from '../paths/user-path.ts';
import { projectsIn, type SearchScope } from '../store/find-task.ts';
import { withLease } from '../store/lease.ts';
import { UserError } from '../text/user-error.ts';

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
export function holdingProposal<T>(folder: ProposalFolder, work: () => Promise<T>): Promise<T> {
  return withLease(folder.lease, { signal: new AbortController().signal, pollMs: 50 }, work);
}
