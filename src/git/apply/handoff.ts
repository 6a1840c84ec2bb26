import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { storedFormat } from '../../schema/spec.ts';
import { readContinueCommand } from '../../store/continue-command.ts';
import { readState } from '../../store/journal.ts';
import { readRecord, writeRecord } from '../../store/record.ts';
import { isRun, leaseTask, readSpec, type TaskFolder } from '../../store/task-folder.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { type ChangedFile, changedFilesOf, changesOf, patchOf } from '../changes.ts';
import { git } from '../run-git.ts';
import { repositoryAround } from '../source.ts';
import { type Staging, stage, tryStaging } from './stage.ts';

const destinationSchema = z.object({
  repository: z.string(),
  /** Absent when HEAD is detached. */
  branch: z.optional(z.string()),
  commit: z.optional(z.string()),
});

const receiptSchema = z.object({
  format: z.literal(storedFormat),
  previewId: z.string(),
  commit: z.string(),
  destination: destinationSchema,
  filesChanged: z.int(),
  /** Absent until the last file is written. */
  appliedAt: z.optional(z.string()),
});
export type Receipt = z.infer<typeof receiptSchema>;

interface Handoff {
  /** Changes with the result, and with the destination. */
  previewId: string;
  /** The changes are those from `start` to `commit`. */
  start: string;
  commit: string;
  /** Has `commit`. */
  branch: string | undefined;
  destination: z.infer<typeof destinationSchema>;
  /** Why it cannot be applied. */
  problem?: string;
  /** Once it has been. */
  receipt?: Receipt;
}

export interface HandoffPreview extends Handoff {
  files: ChangedFile[];
  patch: string;
}

/** The changes that a task or a run has made in its clone, and whether the user's checkout can take them. */
export async function previewHandoff(task: TaskFolder): Promise<HandoffPreview> {
  const { handoff } = await examine(task);
  const range = [handoff.destination.repository, handoff.start, handoff.commit] as const;
  const [files, patch] = await Promise.all([changedFilesOf(...range), patchOf(...range)]);
  return { ...handoff, files, patch };
}

/** Stages what was previewed. The caller has had a person confirm it. A result is applied at most once. */
export async function applyHandoff(task: TaskFolder, previewId: string): Promise<Receipt> {
  const lease = leaseTask(task);
  try {
    const { handoff, staging } = await examine(task);
    const { commit, destination } = handoff;
    if (handoff.receipt) return handoff.receipt;
    if (handoff.previewId !== previewId)
      throw new UserError('The result or your checkout has changed since the preview. Look at the changes again.');
    if (!staging) throw new UserError(handoff.problem ?? 'The changes cannot be applied.');

    const file = receiptFile(task, commit);
    const filesChanged = staging.changes.length;
    const begun: Receipt = { format: storedFormat, previewId, commit, destination, filesChanged };
    writeRecord(file, begun);
    await stage(staging).catch(async (error: unknown) => {
      const isAsBefore = await tryStaging(staging.repository, staging.head, handoff.start, commit).catch(() => false);
      if (isAsBefore) rmSync(file);
      const left = isAsBefore ? 'Your checkout is as it was. Mend the cause, and try again.' : interruption(handoff);
      throw new UserError(`The changes could not be applied: ${messageOf(error)}\n${left}`);
    });
    const receipt = { ...begun, appliedAt: new Date().toISOString() };
    writeRecord(file, receipt);
    return receipt;
  } finally {
    lease.release();
  }
}

async function examine(task: TaskFolder): Promise<{ handoff: Handoff; staging?: Staging }> {
  const { clone } = readSpec(task);
  if (!clone)
    throw new UserError(
      `${task.id} did not work in a private clone. Only "task --clone" does, and a run that writes or judges new code.`,
    );
  const [state, repository] = await Promise.all([readState(task), repositoryAround(clone.repository)]);
  const reference = await git(repository, ['symbolic-ref', '--quiet', 'HEAD']).catch(() => undefined);
  const { head, workTree } = repository;
  const destination = { repository: workTree, branch: reference?.replace('refs/heads/', ''), commit: head };
  const { start } = clone;
  const commit = state.commit?.commit ?? start;
  const subject = JSON.stringify([task.directory, start, commit, destination]);
  const previewId = createHash('sha256').update(subject).digest('hex').slice(0, 32);
  const handoff: Handoff = { previewId, start, commit, branch: state.commit?.branch, destination };
  const refuse = (problem: string): { handoff: Handoff } => ({ handoff: { ...handoff, problem } });

  const receipt = readRecord(receiptFile(task, commit), receiptSchema);
  if (receipt?.appliedAt)
    return { handoff: { ...handoff, receipt, problem: `It was applied at ${receipt.appliedAt}.` } };
  if (receipt) return refuse(interruption(handoff));
  const outcome = state.finished?.outcome;
  if (outcome !== 'done') {
    const cure = outcome
      ? `Take its branch by hand, or ${isRun(task) ? `run a plan with "continue_from: ${task.id}", or see how to go on` : 'finish it'}: ${readContinueCommand(task)}`
      : 'Let it finish.';
    return refuse(
      `Only work that is done is applied, and ${task.id} has ${outcome ? `ended as ${outcome}` : 'not ended'}. ${cure}`,
    );
  }
  if ((await changesOf(repository, start, commit)).length === 0) return refuse('It has changed nothing.');
  if (!reference || !head) return refuse(`${workTree} is not on a branch that has a commit. Check one out.`);
  try {
    return { handoff, staging: await tryStaging(repository, head, start, commit) };
  } catch (error) {
    return refuse(messageOf(error));
  }
}

function interruption({ destination, start, commit }: Handoff): string {
  const program = `git -C ${shellWord(destination.repository)}`;
  return (
    `An application of these changes was cut short, and is not tried again. See what it left: ${program} status\n` +
    `Once that is clean, stage them by hand: ${program} diff-tree -p --binary ${start} ${commit} | ${program} apply --index`
  );
}

function receiptFile(task: TaskFolder, commit: string): string {
  return join(task.directory, 'receipts', `${commit}.json`);
}
