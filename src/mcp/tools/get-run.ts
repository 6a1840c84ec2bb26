import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { isProposalName } from '../../proposals/proposal-folder.ts';
import { type Proposal, readProposal } from '../../proposals/read-proposal.ts';
import { hasBegun } from '../../proposals/start-proposal.ts';
import { said, text } from '../../runs/plan/plan-schema.ts';
import { type RunView, runReader } from '../../runs/read-run.ts';
import { currentHolder } from '../../store/lease.ts';
import { isRun, type TaskFolder } from '../../store/task-folder.ts';
import { digestOf } from '../../text/digest.ts';
import { awaitChange } from '../../work/await-change.ts';
import { type Standing, standingOf } from '../../work/standing.ts';
import { proposalStatus } from '../proposal-status.ts';
import { proposalNamed, workNamed } from '../subject.ts';
import { type CallContext, cursor, id, tool } from '../tool.ts';
import { runStatus, taskStatus } from '../work-status.ts';

const pollMs = 200;
const outOfRange = 'must be 0 to 25';

type Look = { proposal: Proposal } | { task: TaskFolder; standing: Standing; view?: RunView };

export const getRun = tool(
  'Says where a proposal, a run or a task stands: who is at work, finished steps, questions, guidance and the result. It can wait for the next change.',
  {
    id,
    waitSeconds: z._default(z.number(outOfRange).check(z.minimum(0, outOfRange), z.maximum(25, outOfRange)), 0),
    after: said(z.optional(text), 'the last reply\'s "version": wait only while it is still that'),
    artifactCursor: cursor('the last nextArtifactCursor, to list only newer artifacts'),
  },
  async ({ id, waitSeconds, after, artifactCursor }, context) => {
    const deadline = Date.now() + waitSeconds * 1000;
    const isLate = (): boolean => Date.now() >= deadline || context.signal.aborted;
    const look = watcherOf(id, context);
    let seen = await look();
    const known = after ?? (wantsReply(seen) ? undefined : versionOf(seen));
    while (versionOf(seen) === known && !isLate()) {
      if ('proposal' in seen || seen.standing.state === 'running') await sleep(pollMs);
      else if (seen.standing.state === 'ended') break;
      else await awaitChange(seen.task, seen.standing, isLate);
      seen = await look();
    }
    const { summary, data } =
      'proposal' in seen
        ? await proposalStatus(seen.proposal, context)
        : seen.view
          ? runStatus(seen.task, seen.view, artifactCursor, context)
          : taskStatus(seen.task, seen.standing);
    const version = versionOf(seen);
    return { summary: `${summary}\nVersion: ${version}`, data: { ...data, version } };
  },
);

/** It moves on from a proposal to what that has started. */
function watcherOf(id: string, context: CallContext): () => Promise<Look> {
  const folder = isProposalName(id) ? proposalNamed(id, context).folder : undefined;
  let task: TaskFolder | undefined;
  let read: (() => Promise<RunView>) | undefined;
  return async () => {
    const proposal = !task && folder ? readProposal(folder) : undefined;
    // Until its first attempt, a folder that is being started would read as one whose process has died.
    if (proposal && (!proposal.started || (!hasBegun(proposal.started) && currentHolder(proposal.folder.lease))))
      return { proposal };
    task ??= workNamed(id, context);
    if (!isRun(task)) return { task, standing: await standingOf(task) };
    read ??= runReader(task);
    const view = await read();
    return { task, standing: view.standing, view };
  };
}

function wantsReply(seen: Look): boolean {
  return 'view' in seen && Boolean(seen.view?.active.some(({ waitsFor }) => waitsFor));
}

/** An agent's every command is no change: each would cost the host a turn. */
function versionOf(seen: Look): string {
  if ('proposal' in seen) return digestOf([seen.proposal.digest, seen.proposal.state]);
  const { state, attempt, outcome, isPaused, round, phase } = seen.standing;
  const { calls, guidance } = seen.view ?? {};
  const progress = calls?.map(({ startedAt, endedAt }) => [startedAt, endedAt]) ?? [round, phase];
  return digestOf([state, attempt, outcome, isPaused, progress, guidance]);
}
