import type { TaskResult } from '../../schema/task-state.ts';
import { post } from '../../store/inbox.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import type { Mode } from '../../task/supervisor/attempt.ts';
import { runAttempt } from '../../task/supervisor/run-attempt.ts';
import type { Followed, View } from '../../terminal/attached.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { rawLines } from '../../work/event-lines.ts';
import { isHurried, keepAwake, obeySignals, runOnFinish } from '../signals.ts';

let exitTimer: NodeJS.Timeout | undefined;

/** `onResult` comes before --on-finish, which may outlast a job. */
export async function runPlan(
  plan: TaskPlan,
  outputMode?: string,
  { onResult, isDetached }: { onResult?: (result: TaskResult) => Promise<void>; isDetached?: boolean } = {},
): Promise<TaskResult> {
  clearTimeout(exitTimer);
  const { team } = plan.spec;
  const mode: Mode = team ? await (await import('../../teams/lead.ts')).leaderMode(plan, team) : { kind: 'task' };
  let deadline = (): number => plan.limits.deadline;
  const view = await viewOf(
    {
      clock: () => ({ startedAt: plan.startedAt, deadline: deadline() }),
      steer: (text) => post(plan.task, 'steer', text),
    },
    outputMode,
  );
  const attempt = runAttempt(plan, {
    mode,
    onEvent: (event, state) => view.show(event, state),
    isDetached,
    measure: view.measure,
    onLoaded: saveMemory,
  });
  deadline = attempt.deadline;
  obeySignals('task', attempt);
  await keepAwake();
  const result = await attempt.result.finally(view.close);
  process.exitCode = result.exitCode;
  if (result.exitCode === 1 || result.exitCode === 3) printError(result.summary);
  await onResult?.(result);
  if (plan.settings.onFinish) await runOnFinish(plan.settings.onFinish, result);
  // A reader that has stopped reading keeps the command only as long as nothing says that it must end.
  const leftMs = isHurried() ? 0 : deadline() - plan.clock.now();
  if (leftMs < 2 ** 31) exitTimer = setTimeout(() => process.exit(), Math.max(leftMs, 1_000));
  return result;
}

/**
 * A supervisor mostly waits. V8's optimizing compiler takes 4 MB, and a flood of output would grow its space for new objects by
 * 30 MB. A changed flag voids the bytecode caches, so this comes after the code is loaded.
 */
async function saveMemory(): Promise<void> {
  (await import('node:v8')).setFlagsFromString('--no-opt --semi-space-growth-factor=1');
}

export const rawView: View = {
  show(event, state) {
    const lines = rawLines(event, state);
    if (lines) print(lines);
  },
};

export async function viewOf(followed: Followed, outputMode = 'auto'): Promise<View> {
  if (outputMode === 'json') return { show: printJson };
  const isAttached =
    outputMode === 'attached' ||
    (outputMode === 'auto' && process.stdout.isTTY && (await import('../../terminal/keyboard.ts')).hasScreen());
  if (!isAttached) return rawView;
  return (await import('../../terminal/attached.ts')).attachedView(followed);
}
