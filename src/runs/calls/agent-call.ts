import { existsSync } from 'node:fs';
import { checkOut } from '../../git/clone/check-out.ts';
import { createClone } from '../../git/clone/clone-folder.ts';
import type { PlannedFolder } from '../../request/folders.ts';
import { readSpec, type TaskFolder } from '../../store/task-folder.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import type { Assignment } from '../flow.ts';
import { isWriter } from '../plan/steps.ts';
import { attachmentsTarget, hasVerdict, promptOf, replyOf } from '../prompts/prompts.ts';
import { attachmentsFolder, firstCommit, stepFolder } from '../run-spec.ts';
import type { CallResult } from '../run-state.ts';
import type { RunningRun } from '../running-run.ts';
import { planNewStep, planStepAgain, type StepRequest } from '../step-task.ts';
import { budgetLeft, takeCall, timeLeft } from './allowance.ts';
import { readAnswer } from './answer.ts';
import { attend } from './attend.ts';
import { concludeCall } from './conclude-call.ts';

/** One agent's part in a step, as an ordinary task. */
export async function callAgent(running: RunningRun, assignment: Assignment): Promise<CallResult> {
  const { by, step, reply } = assignment;
  takeCall(running);
  const request: StepRequest = {
    by,
    flags: (before) => ({
      ...timeLeft(running),
      ...budgetLeft(running, before),
      // A reader's code is read-only, so most set-up would fail.
      ...(!isWriter(step) && { setup: [] }),
      // The second round is for a reviewer that stopped without mending a refused verdict.
      ...(hasVerdict(assignment) && { maxRounds: 2 }),
    }),
  };
  const earlier = earlierTask(running, assignment);
  const guidance = earlier ? [] : running.mailbox.guidance();
  const plan = earlier
    ? await planStepAgain(running, request, earlier, reply && replyOf(reply.text))
    : await planNew(
        running,
        assignment,
        request,
        guidance.map(({ text }) => text),
      );
  plan.vetClaim = (text) => {
    const answer = readAnswer(assignment, text);
    return 'flaw' in answer ? answer.flaw : undefined;
  };
  return concludeCall(
    running,
    assignment,
    await attend(
      running,
      assignment,
      plan,
      guidance.map(({ id }) => id),
    ),
  );
}

/** The one that was stopped, or that asked the question, while its folders are still there. */
function earlierTask({ run, state }: RunningRun, { key, subject, reply }: Assignment): TaskFolder | undefined {
  const { calls } = state();
  const id = (
    calls.find((call) => call.key === key && call.subject === subject) ?? calls.find((call) => call.key === reply?.to)
  )?.task;
  const task = id === undefined ? undefined : stepFolder(run, id);
  return task && readSpec(task).folders.every(({ source }) => existsSync(source)) ? task : undefined;
}

async function planNew(
  running: RunningRun,
  assignment: Assignment,
  request: StepRequest,
  guidance: string[],
): Promise<TaskPlan> {
  const { run, spec, steps } = running;
  const attached: PlannedFolder[] = spec.plan.attachments?.length
    ? [{ role: 'input', source: attachmentsFolder(run), target: attachmentsTarget, writable: false }]
    : [];
  if (isWriter(assignment.step)) {
    const { clone, folder } = await createClone(run, spec.source, readSpec(run).clone?.branch ?? '', firstCommit(spec));
    const prompt = promptOf(assignment, { spec, steps, guidance });
    return planNewStep(running, request, { prompt, step: 'writer', clone }, [folder, ...attached]);
  }
  const fromBase = { commit: spec.base, paths: [], agentConfig: true };
  const { folders, shownFromBase } = await checkOut(run, spec.source, assignment.commit, {
    writable: false,
    fromBase,
  });
  const prompt = promptOf(assignment, { spec, steps, guidance, shownFromBase });
  return planNewStep(running, request, { prompt, step: 'reader' }, [...folders, ...attached]);
}
