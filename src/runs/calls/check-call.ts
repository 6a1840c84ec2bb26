import { checkOut } from '../../git/clone/check-out.ts';
import { restoreScripts } from '../base-scripts.ts';
import type { Assignment } from '../flow.ts';
import { gatePaths } from '../plan/gate-paths.ts';
import type { CallResult } from '../run-state.ts';
import type { RunningRun } from '../running-run.ts';
import { planNewStep } from '../step-task.ts';
import { timeLeft } from './allowance.ts';
import { attend } from './attend.ts';
import { concludeCall } from './conclude-call.ts';

/** A task with no agent, on a fresh checkout, so that its result belongs to the commit alone. */
export async function callChecks(running: RunningRun, assignment: Assignment): Promise<CallResult> {
  const { run, spec } = running;
  const { checks } = assignment.step;
  const fromBase = { commit: spec.base, paths: gatePaths(spec.plan, checks), agentConfig: false };
  const { folders, shownFromBase, remove } = await checkOut(run, spec.source, assignment.commit, {
    writable: true,
    fromBase,
  });
  try {
    const scripts = await restoreScripts(spec, assignment.commit, folders[0]?.source ?? '');
    const flags = () => ({ ...timeLeft(running), check: checks });
    const fields = { prompt: `Check commit ${assignment.commit}.`, step: 'check' } as const;
    const plan = await planNewStep(running, { by: undefined, flags }, fields, folders);
    return concludeCall(running, assignment, await attend(running, assignment, plan), {
      shownFromBase: [...shownFromBase, ...scripts].slice(0, 200),
    });
  } finally {
    // The next step need not wait for it.
    running.removals.push(remove().catch(() => undefined));
  }
}
