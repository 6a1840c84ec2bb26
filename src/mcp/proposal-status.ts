import type { Proposal } from '../proposals/read-proposal.ts';
import { linkTo, terminalCommand } from './links.ts';
import { type CallContext, linesOf, type Reply } from './tool.ts';

/** Where a proposal stands, and what can be done next. */
export async function proposalStatus(proposal: Proposal, context: CallContext): Promise<Reply> {
  const { id, revision, title, state, started, folder } = proposal;
  const link = await linkTo(started ?? folder, context);
  const approveCommand = started
    ? undefined
    : terminalCommand(context, 'approve', folder.directory, '--revision', String(revision));
  const elsewhere = `The user can approve it ${link ? 'on the page, or ' : ''}in their own terminal: ${approveCommand}\ncodeflower_get_run can wait for that.`;
  const standing = {
    proposed: `is not approved yet, and nothing has started. codeflower_start_run asks for that, where the host has forms.\n${elsewhere}`,
    declined: `was declined, and nothing has started. Ask the user what should change. If they saw no form, their host declines by itself.\n${elsewhere}`,
    accepted: 'is approved. Call codeflower_start_run.',
    started: `has started as ${started?.id}. Follow it with codeflower_get_run.`,
  }[state];
  return {
    summary: linesOf(`Proposal ${id}, revision ${revision}, ${standing}`, link && `Page: ${link}`),
    data: {
      kind: 'proposal',
      id,
      revision,
      title,
      state,
      runId: started?.id,
      directory: (started ?? folder).directory,
      link,
      approveCommand,
    },
  };
}
