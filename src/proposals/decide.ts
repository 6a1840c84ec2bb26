import { writeRecord } from '../store/record.ts';
import { UserError } from '../text/user-error.ts';
import { holdingProposal, type ProposalFolder } from './proposal-folder.ts';
import { type Decision, type Proposal, readProposal } from './read-proposal.ts';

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
  return holdingProposal(folder, async () => {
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
