import * as z from 'zod/mini';
import { answerRun } from '../../runs/control-run.ts';
import { attachedHost } from '../../runs/host-role.ts';
import { said, text } from '../../runs/plan/plan-schema.ts';
import { readRun } from '../../runs/read-run.ts';
import type { Call } from '../../runs/run-state.ts';
import { isRun, type TaskFolder } from '../../store/task-folder.ts';
import { digestOf } from '../../text/digest.ts';
import { UserError } from '../../text/user-error.ts';
import { attachCommand } from '../connection.ts';
import { once } from '../once.ts';
import { moreLine, pageOfText } from '../paging.ts';
import { workNamed } from '../subject.ts';
import { type CallContext, cursor, id, linesOf, operationId, tool } from '../tool.ts';

export const claimStep = tool(
  'Takes a step that waits for this conversation, and returns its assignment. Do it without changing any file, and answer with codeflower_submit_step.',
  {
    id,
    key: said(z.optional(text), 'which step (default: the first that waits)'),
    cursor: cursor('the last nextCursor'),
    operationId,
  },
  async ({ id, key, cursor }, context) => {
    const run = workNamed(id, context);
    const waiting = await claimableSteps(run, context);
    const step = waiting.find((each) => key === undefined || each.key === key);
    if (!step) throw new UserError(`No such step of ${run.id} waits for this conversation. See codeflower_get_run.`);
    const { body, nextCursor } = pageOfText(step.request ?? '', cursor);
    return {
      summary: linesOf(
        `"${step.key}" is yours, with the claim ${step.claim}.`,
        moreLine('cursor', nextCursor),
        'The assignment:',
      ),
      data: { id: run.id, key: step.key, kind: step.kind, claim: step.claim, nextCursor },
      body,
    };
  },
);

export const submitStep = tool(
  'Hands in the answer to a claimed step, in the form that its assignment asks for.',
  { id, claim: said(text, 'from codeflower_claim_step'), text, operationId },
  async (call, context) => {
    const run = workNamed(call.id, context);
    return once(run, call, context.signal, async () => {
      const { key } = (await claimableSteps(run, context)).find(({ claim }) => claim === call.claim) ?? {};
      if (!key) throw new UserError('That claim is void: its step has moved on, or was attached anew. Claim it again.');
      await answerRun(run, 'host', call.text, key);
      const { result } = (await readRun(run)).calls.find((each) => each.key === key) ?? {};
      const isAccepted = result !== undefined && result.status !== 'stopped';
      const summary = isAccepted
        ? `Your answer to "${key}" is recorded. Go on with codeflower_get_run.`
        : `Your answer to "${key}" was not accepted. Claim the step again to see why; it can be repaired once.`;
      return { summary, data: { id: run.id, key, isAccepted } };
    });
  },
);

/** A claim holds for one asking of one step, under one attachment. */
async function claimableSteps(run: TaskFolder, context: CallContext): Promise<(Call & { claim: string })[]> {
  const waiting = isRun(run) ? (await readRun(run)).active.filter(({ waitsFor }) => waitsFor === 'host') : [];
  const attach = waiting.length > 0 && attachCommand(run, context);
  if (attach)
    throw new UserError(
      `The host's steps of ${run.id} belong to another conversation. To move them here, the user runs: ${attach}`,
    );
  const term = attachedHost(run)?.term;
  return waiting.map((call) => ({ ...call, claim: digestOf([term, call.key, call.startedAt]) }));
}
