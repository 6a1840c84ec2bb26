import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/config.ts';
import { isWaiting, post } from '../store/inbox.ts';
import { currentHolder } from '../store/lease.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { answerLimit } from '../task/supervisor/tunnel.ts';
import { UserError } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import { readRun } from './read-run.ts';
import { isAtLimit, type NewLimits, resumeCommand, stopOf, writeLimits } from './resume-command.ts';
import type { Call } from './run-state.ts';
import { startRun } from './start-run.ts';

const patienceMs = 15_000;
const finalOutcomes = ['done', 'check_failed', 'changes_requested', 'no_agreement'];

/** Starts a run that has stopped again. Returns what came of it, in words. */
export async function restartRun(run: TaskFolder, config: Config, limits?: NewLimits): Promise<string> {
  const view = await readRun(run);
  const { status } = view;
  if (hasConcluded(status.outcome))
    return `Already completed. For more work, write a plan with "continue_from: ${run.id}".`;
  const stop = stopOf(run, view);
  if (limits) writeLimits(run, limits);
  else if (isAtLimit(stop))
    throw new UserError(`Run ${run.id} has reached a limit. To go on with a higher one: ${resumeCommand(run, stop)}`);
  if (status.state === 'ended') await startRun(run, config);
  return `Run ${run.id} goes on. Watch it: codeflower logs --follow ${shellWord(run.directory)}`;
}

/** Whether the plan was followed to its end, so that nothing is left to resume. */
export function hasConcluded(outcome: string | undefined): boolean {
  return finalOutcomes.includes(outcome ?? '');
}

/** Answers a question, or the host's assignment. `key` may be left out while only one is open. Returns that call. */
export async function answerRun(run: TaskFolder, from: 'user' | 'host', text: string, key?: string): Promise<Call> {
  if (!text.trim() || text.length > answerLimit)
    throw new UserError(`The answer is ${text.trim() ? 'too long' : 'empty'}. Give 1 to ${answerLimit} characters.`);
  const { active, phase } = await readRun(run);
  const open = active.filter(({ waitsFor }) => waitsFor === from);
  const [call, ...others] = open.filter((each) => key === undefined || each.key === key);
  if (!call || others.length > 0) {
    const cure =
      open.length > 0
        ? `Name one of: ${open.map((each) => each.key).join(', ')}.`
        : phase === 'ended'
          ? 'It is not running: resume it first.'
          : '';
    throw new UserError(
      `Run ${run.id} ${call ? 'waits for several answers' : 'waits for no such answer'}. ${cure}`.trim(),
    );
  }
  const id = post(run, 'answer', text.trim(), call.key);
  for (let waited = 0; isWaiting(run, id) && currentHolder(run.lease) && waited < patienceMs; waited += 25)
    await sleep(25);
  return call;
}
