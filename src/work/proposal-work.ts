import { setTimeout as sleep } from 'node:timers/promises';
import type { ProposalFolder } from '../proposals/proposal.ts';
import { type Proposal, readProposal } from '../proposals/proposal.ts';
import { hasBegun, startElsewhere } from '../proposals/start-proposal.ts';
import type { WorkStatus } from '../schema/status.ts';
import { emptyState } from '../schema/task-state.ts';
import { currentHolder } from '../store/lease.ts';
import { UserError } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import type { Listed, Work } from './work.ts';

/** A proposal that has not started. `openStarted` opens the task or run that it becomes. */
export function proposalWork(proposal: Proposal, openStarted: (folder: { directory: string }) => Promise<Work>): Work {
  const { id, folder, title, state, revision } = proposal;
  const cure = `To read and start it: codeflower approve ${shellWord(folder.directory)} --revision ${revision}`;
  const refuse = async (): Promise<never> => {
    throw new UserError(`Proposal ${id} has not started. ${cure}`);
  };
  return {
    kind: 'proposal',
    folder,
    control: refuse,
    answer: refuse,
    describe: async () => ({
      lines: [`Proposal ${id}: ${title}`, `It is ${state}. ${cure}`],
      json: statusOf(proposal),
    }),
    async outcome(deadline) {
      for (; ; await sleep(250)) {
        const now = readProposal(folder);
        if (now.started && !isStarting(now)) return (await openStarted(now.started)).outcome(deadline);
        if (now.state === 'declined') return refuse();
        if (Date.now() >= deadline) return { status: statusOf(now) };
      }
    },
    async goOn(config, limits) {
      if (limits)
        throw new UserError(`Proposal ${id} runs with the limits that it shows. Propose it again with others.`);
      return `Proposal ${id} has started as ${(await startElsewhere(folder, config)).id}.`;
    },
  };
}

/** Until its first attempt, work that is being started would read as if its process had died. */
export function isStarting({ started, folder }: Proposal): boolean {
  return started !== undefined && !hasBegun(started) && currentHolder(folder.lease) !== undefined;
}

export function listedProposal(folder: ProposalFolder): Listed | undefined {
  const proposal = readProposal(folder);
  if (proposal.started) return undefined;
  const request = { prompt: proposal.title, agent: '', createdAt: proposal.proposedAt };
  return { kind: 'proposal', folder, status: statusOf(proposal), request: () => request };
}

function statusOf({ id, folder, title, state }: Proposal): WorkStatus {
  return {
    id,
    directory: folder.directory,
    title,
    state: state === 'started' ? 'accepted' : state,
    usage: emptyState.usage,
  };
}
