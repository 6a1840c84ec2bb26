import type { WrapUpReason } from '../../schema/outcome.ts';
import { onAgentLost } from './recovery.ts';
import { finish, goOn, record, type Step, type TimeLimits } from './state.ts';

const minuteMs = 60_000;
/** Without a limit, an agent could use the wrap-up as one more round. */
export const longestWrapUpMs = 15 * minuteMs;
/** How long an agent that has claimed an outcome may take to end its turn, before a wrap-up begins. */
const graceMs = 30_000;
const graceReplies = 3;
const interruptPatienceMs = 10_000;

/** The time that is kept for the records and the report, since the scheduler may kill the job at its end with no signal. */
const closingMs = 30_000;

export function timeLimits(
  startedAt: number,
  timeoutMs = Number.POSITIVE_INFINITY,
  jobEnd = Number.POSITIVE_INFINITY,
): TimeLimits {
  const inJobMs = Math.max(0, jobEnd - startedAt);
  const spanMs = Math.min(timeoutMs, inJobMs - Math.min(closingMs, inJobMs / 6));
  return { deadline: startedAt + spanMs, wrapUpAt: startedAt + spanMs - wrapUpLead(spanMs) };
}

/** How long before the deadline the wrap-up begins. */
export function wrapUpLead(timeoutMs: number): number {
  return Math.min(Math.max(timeoutMs / 10, 2 * minuteMs), longestWrapUpMs, timeoutMs / 2);
}

export function askForWrapUp(step: Step, reason: WrapUpReason): void {
  const { state, clock } = step;
  const isByUser = reason === 'interrupted';
  if (isByUser && (state.ending?.hasBegun || state.round === 0 || clock.now < state.holdUntil)) {
    finish(step, { outcome: 'interrupted' });
  } else if (state.round === 0) {
    const outcome = reason === 'out_of_time' ? 'timed_out' : reason;
    finish(step, { outcome, summary: 'The agent had not begun to work. Allow more when you continue.' });
  } else if (isByUser || !state.ending) {
    const patience = clock.awake + Math.min(graceMs, (state.limits.deadline - clock.now) / 3);
    state.ending = { reason, hasBegun: false, patience, repliesLeft: graceReplies };
    if (state.isPaused) record(step, { type: 'pause', isPaused: false });
    state.isPaused = false;
  }
}

/** What follows from time alone, and so is looked at after every input. */
export function watchClock(step: Step): void {
  const { state, clock } = step;
  if (clock.now >= state.limits.deadline) {
    finish(step, { outcome: state.ending?.reason === 'interrupted' ? 'interrupted' : 'timed_out' });
    return;
  }
  if (clock.now >= state.limits.wrapUpAt) askForWrapUp(step, 'out_of_time');
  const { ending } = state;
  if (!ending) return;
  const isPatient = clock.awake < ending.patience && ending.repliesLeft > 0;
  const isClaimOpen = state.claim && ending.reason !== 'interrupted' && (isPatient || state.activity === 'verifying');
  if (!ending.hasBegun && !isClaimOpen) beginWrapUp(step, ending.reason);
  else if (ending.hasBegun && !isPatient)
    finish(step, { outcome: ending.reason, summary: 'The agent did not finish writing up, and was stopped.' });
  else if (state.activity === 'interrupting' && clock.awake >= state.interruptPatience) {
    onAgentLost(step, 'the agent did not stop when it was interrupted');
  }
}

function beginWrapUp(step: Step, reason: WrapUpReason): void {
  const { state, clock } = step;
  const repliesLeft = Number.POSITIVE_INFINITY;
  state.ending = { reason, hasBegun: true, patience: clock.awake + longestWrapUpMs, repliesLeft };
  record(step, { type: 'wrap_up', reason });
  const isInTurn = state.activity === 'turn' || state.activity === 'compacting';
  goOn(step);
  if (!isInTurn) return;
  state.activity = 'interrupting';
  state.interruptPatience = clock.awake + Math.min(interruptPatienceMs, (state.limits.deadline - clock.now) / 3);
  step.actions.push({ type: 'interrupt' });
}
