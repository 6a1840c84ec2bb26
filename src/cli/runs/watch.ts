import { setTimeout as sleep } from 'node:timers/promises';
import { readRun } from '../../runs/read-run.ts';
import { resumeCommand, stopOf } from '../../runs/resume-command.ts';
import { outcomes } from '../../schema/outcome.ts';
import { emptyState, fold } from '../../schema/task-state.ts';
import { post } from '../../store/inbox.ts';
import { eventsFrom, type Position } from '../../store/journal-tail.ts';
import { currentHolder } from '../../store/lease.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { awaitClosing } from '../../task/status.ts';
import { UserError } from '../../text/user-error.ts';
import { onSignals } from '../signals.ts';
import { viewOf } from '../start/run-plan.ts';

const pollMs = 50;

/** Shows a run until it ends, and exits as it does. Ctrl+C cancels it; a terminal that closes does not. */
export async function watchRun(
  run: TaskFolder,
  started: Promise<void>,
  outputMode: string | undefined,
  timeoutMs = Infinity,
): Promise<void> {
  const cancel = (): unknown => started.then(() => post(run, 'cancel')).catch(() => undefined);
  onSignals(cancel, ['SIGINT', 'SIGTERM']);
  await started;
  const startedAt = Date.now();
  let state = emptyState;
  let position: Position = { attempt: 0, bytes: 0 };
  /** A line that is typed answers the latest, where it would otherwise steer. */
  let questions: string[] = [];
  const view = await viewOf(
    {
      clock: () => ({ startedAt, deadline: startedAt + timeoutMs }),
      steer: (text) => post(run, questions[0] ? 'answer' : 'steer', text, questions[0]),
      hint: () =>
        `Type a line to ${questions[0] ? `answer ${questions[0]}` : 'steer the agents'}. Ctrl+C cancels the run.`,
    },
    outputMode,
  );
  for (let isRunning = true; isRunning && !state.finished; await sleep(state.finished ? 0 : pollMs)) {
    isRunning = currentHolder(run.lease) !== undefined;
    for (const { event, end } of eventsFrom(run, position)) {
      [position, state] = [end, fold(state, event)];
      if (event.type === 'call_started' && event.waitsFor === 'user') questions.unshift(event.key);
      if (event.type === 'call_ended') questions = questions.filter((key) => key !== event.key);
      view.show(event, state);
    }
  }
  view.close?.();
  if (!state.finished)
    throw new UserError(
      `The run's process died. Go on with it: ${resumeCommand(run, stopOf(run, await readRun(run)))}`,
      outcomes.interrupted.exitCode,
    );
  await awaitClosing(run);
  process.exitCode = state.finished.exitCode;
}
