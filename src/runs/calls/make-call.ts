import { setTimeout as sleep } from 'node:timers/promises';
import type { Assignment } from '../flow.ts';
import { hostAgent } from '../plan/plan-schema.ts';
import type { CallResult } from '../run-state.ts';
import type { RunningRun } from '../running-run.ts';
import { callAgent } from './agent-call.ts';
import { callChecks } from './check-call.ts';
import { earlierResult } from './earlier-result.ts';
import { callHost, callUser } from './outside-call.ts';

/** A call that has a result is never made again. */
export async function makeCall(running: RunningRun, assignment: Assignment): Promise<CallResult> {
  const known = await earlierResult(running, assignment);
  if (known) return known;
  while (running.state().isPaused && !running.halted.aborted) await sleep(50);
  running.halted.throwIfAborted();
  if (assignment.kind === 'ask') return callUser(running, assignment);
  if (assignment.kind === 'check') return callChecks(running, assignment);
  const isHost = running.spec.plan.participants[assignment.by ?? '']?.agent === hostAgent;
  return (isHost ? callHost : callAgent)(running, assignment);
}
