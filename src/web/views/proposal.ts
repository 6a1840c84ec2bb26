import { stringify } from 'yaml';
import type { ProposalFolder } from '../../proposals/proposal.ts';
import { type Proposal, readProposal } from '../../proposals/proposal.ts';
import { printable } from '../../text/printable.ts';
import { routeOf } from '../../work/page-address.ts';
import { changedAt, every, Memo } from './memo.ts';
import type { Page, View } from './parts.ts';
import { headHtml } from './parts.ts';
import template from './proposal.html.hbs';
import type { Mark } from './status.ts';

export const proposalMarks: Record<Proposal['state'], Mark> = {
  proposed: { word: 'Needs your approval', tone: 'wary' },
  accepted: { word: 'Accepted, not started', tone: 'wary' },
  declined: { word: 'Declined', tone: 'quiet' },
  started: { word: 'Started', tone: 'good' },
};

export function proposalView(folder: ProposalFolder): View {
  const memo = new Memo();
  return async () => memo.of('page', [changedAt(folder.directory), every(5)], () => pageOf(readProposal(folder)));
}

function pageOf(proposal: Proposal): Page {
  const { id, folder, revision, digest, state, request, sections, started, repository } = proposal;
  const title = printable(proposal.title);
  const facts = [`Revision ${revision}`, repository];
  return {
    title,
    regions: {
      head: headHtml(folder, { title, kind: `Proposal ${id}`, mark: proposalMarks[state], facts }),
      proposal: template({
        revision,
        digest,
        sections,
        isDeclined: state === 'declined',
        started: started && { id: started.id, route: routeOf(started) },
        source: stringify('plan' in request ? request.plan : request.task),
        verb: verbOf(request),
      }),
    },
  };
}

function verbOf(request: Proposal['request']): string {
  if ('task' in request) return request.task.slurm ? 'Submit the task' : 'Start the task';
  const kinds = request.plan.steps.map(({ kind }) => kind);
  if (kinds.includes('implement')) return 'Start the implementation';
  if (kinds.some((kind) => ['draft', 'propose', 'agree'].includes(kind))) return 'Start the planning';
  return kinds.includes('review') && !kinds.includes('fix') ? 'Start the review' : 'Start the run';
}
