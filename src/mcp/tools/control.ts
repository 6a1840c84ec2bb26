import * as z from 'zod/mini';
import { answerRun } from '../../runs/control-run.ts';
import { said, text } from '../../runs/plan/plan-schema.ts';
import { isRun } from '../../store/task-folder.ts';
import { UserError } from '../../text/user-error.ts';
import { controlWork } from '../../work/control-work.ts';
import { once } from '../once.ts';
import { workNamed } from '../subject.ts';
import { id, operationId, tool } from '../tool.ts';

export const steerRun = tool(
  "Gives the user's guidance to running work, or their answer to its question. Guidance that is queued has not reached an agent yet. Other scope, agents or limits need a new proposal.",
  { id, text, answerTo: said(z.optional(text), 'the key of the question that this answers'), operationId },
  async (call, context) => {
    const task = workNamed(call.id, context);
    const act = async (): Promise<string> => {
      if (call.answerTo === undefined) return controlWork(task, 'steer', call.text, context.config);
      if (!isRun(task)) throw new UserError(`${task.id} is a task, which asks no questions. Leave out answerTo.`);
      return `Answered ${(await answerRun(task, 'user', call.text, call.answerTo)).key}.`;
    };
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
      summary: await controlWork(task, action, '', context.config),
      data: { id: task.id, action },
    }));
  },
);
