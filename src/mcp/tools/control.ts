import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { attachedClient } from '../../runs/client-role.ts';
import { said, text } from '../../runs/plan/plan-schema.ts';
import { readRun } from '../../runs/read-run.ts';
import type { Call } from '../../runs/run-state.ts';
import { withLease } from '../../store/lease.ts';
import { readRecord, writeRecord } from '../../store/record.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { digestOf } from '../../text/digest.ts';
import { UserError } from '../../text/user-error.ts';
import { openWork } from '../../work/find.ts';
import { answerRun } from '../../work/run-work.ts';
import { controlInWords } from '../../work/work.ts';
import { attachCommand } from '../client.ts';
import { moreLine, pageOfText } from '../paging.ts';
import { type CallContext, cursor, id, linesOf, operationId, type Reply, tool, workNamed } from '../tool.ts';

export const steerRun = tool(
  "Gives the user's guidance to running work, or their answer to its question. Guidance that is queued has not reached an agent yet. Other scope, agents or limits need a new proposal.",
  { id, text, answerTo: said(z.optional(text), 'the key of the question that this answers'), operationId },
  async (call, context) => {
    const task = workNamed(call.id, context);
    const work = await openWork(task);
    const act = (): Promise<string> =>
      call.answerTo === undefined
        ? controlInWords(work, 'steer', call.text, context.config)
        : work.answer(call.text, call.answerTo);
    return once(task, call, context.signal, async () => ({ summary: await act(), data: { id: task.id } }));
  },
);

export const controlRun = tool(
  'Pauses, resumes or cancels a run or a task. Cancelling keeps its results and its code. Resuming also restarts a run that was stopped, but raises no limit.',
  { id, action: z.enum(['pause', 'resume', 'cancel'], 'must be pause, resume or cancel'), operationId },
  async (call, context) => {
    const { action } = call;
    const task = workNamed(call.id, context);
    return once(task, call, context.signal, async () => ({
      summary: await controlInWords(await openWork(task), action, '', context.config),
      data: { id: task.id, action },
    }));
  },
);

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

/** A claim is void once its step is asked again, or the run is attached anew. */
async function claimableSteps(run: TaskFolder, context: CallContext): Promise<(Call & { claim: string })[]> {
  const steps = await (await openWork(run)).readSteps?.();
  const waiting = steps?.active.filter(({ waitsFor }) => waitsFor === 'host') ?? [];
  const attach = waiting.length > 0 && attachCommand(run, context);
  if (attach)
    throw new UserError(
      `The host's steps of ${run.id} belong to another conversation. To move them here, the user runs: ${attach}`,
    );
  const term = attachedClient(run)?.term;
  return waiting.map((call) => ({ ...call, claim: digestOf([term, call.key, call.startedAt]) }));
}

const operationSchema = z.object({ reply: z.optional(z.object({ summary: z.string(), data: z.looseObject({}) })) });

/** A repeat of `call`, also from another connection, gets the first reply and does nothing. A refused call is forgotten. */
function once(
  task: TaskFolder,
  call: { operationId: string },
  signal: AbortSignal,
  act: () => Promise<Reply>,
): Promise<Reply> {
  const directory = join(task.directory, 'operations', digestOf(call));
  const file = join(directory, 'operation.json');
  return withLease(join(directory, 'lease'), { signal }, async () => {
    const earlier = readRecord(file, operationSchema);
    if (earlier?.reply) return earlier.reply;
    if (earlier)
      throw new UserError(
        'This call was cut short, and may have taken effect. Look with codeflower_get_run, and use a new operationId if it has not.',
      );
    writeRecord(file, {});
    const reply = await act().catch((error: unknown) => {
      rmSync(file);
      throw error;
    });
    writeRecord(file, { reply });
    return reply;
  });
}
