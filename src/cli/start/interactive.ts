import type { ProcessExit } from '../../guest/protocol/channel.ts';
import type { TaskRequest } from '../../request/request.ts';
import type { TaskEvent } from '../../schema/events.ts';
import type { TaskState } from '../../schema/task-state.ts';
import { readContinueCommand } from '../../store/continue-command.ts';
import type { TaskPlan } from '../../task/plan/plan.ts';
import { abandonPlan } from '../../task/plan/plan.ts';
import type { PersonMode } from '../../task/supervisor/attempt.ts';
import { runAttempt } from '../../task/supervisor/run-attempt.ts';
import { downloadDisplay } from '../../terminal/download-display.ts';
import { hasKeyboard } from '../../terminal/keyboard.ts';
import { lendTerminal } from '../../terminal/lend.ts';
import { print, printError } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { codeLines, deniedAdvice, rawLines } from '../../work/event-lines.ts';
import { obeySignals } from '../signals.ts';
import { planAsking, readRequest } from './plan-task.ts';
import { refuseQueued } from './refuse-queued.ts';

const requests = {
  interactive: 'An interactive session: do what the user asks for in this conversation.',
  shell: 'A shell session: the user has asked for nothing yet.',
};
const waitingLineLimit = 100;

/** `interactive` and `shell`. Each is an attempt of a task, so it has the same sandbox, gateway and guards. */
export async function sessionCommand(kind: keyof typeof requests, given: TaskRequest): Promise<void> {
  const { request: flags, config } = await readRequest(kind, [], given);
  // Its job would find the task taken, and end.
  await refuseQueued(flags, config);
  if (!hasKeyboard())
    throw new UserError(`"codeflower ${kind}" needs a terminal. Over SSH use "ssh -t", and with Slurm "srun --pty".`);
  const request = flags.continue ? undefined : requests[kind];
  const plan = await planAsking(request, { ...flags, needsNoModel: kind === 'shell' }, config);
  const openInterface = kind === 'shell' ? undefined : (plan.agent.openInterface ?? (await refuse(plan)));
  const display = await downloadDisplay();
  /** Our lines wait while the terminal is lent. */
  let waitingLines: string[] | undefined;
  let left: Promise<ProcessExit | undefined> | undefined;
  let last = plan.stateBefore;
  const show = (event: TaskEvent, state: TaskState): void => {
    last = state;
    const lines = event.type !== 'finished' && rawLines(event, state);
    if (lines && !waitingLines) display.progress(lines);
    else if (lines && waitingLines && waitingLines.length < waitingLineLimit) waitingLines.push(lines);
  };
  const runAtTerminal: PersonMode['runAtTerminal'] = (channel, program) => {
    display.close?.();
    waitingLines = [];
    const exit = lendTerminal(channel, program);
    left = exit.catch(() => undefined);
    return exit;
  };
  const mode: PersonMode = openInterface
    ? { kind: 'interactive', openInterface, runAtTerminal }
    : { kind: 'shell', runAtTerminal };
  const attempt = runAttempt(plan, { mode, onEvent: show, measure: display.measure });
  obeySignals('session', { stop: attempt.stop });
  const result = await attempt.result.finally(display.close);
  const exit = await left;
  const closing = [
    ...(waitingLines ?? []),
    deniedAdvice(last),
    ...last.code.map(codeLines),
    `Results: ${last.finished?.output}`,
  ];
  print([...closing, `To let the agent go on alone: ${readContinueCommand(plan.task)}`].filter(Boolean).join('\n'));
  const hasLeft = exit && result.outcome === 'interrupted';
  const problem = hasLeft ? exit.stderr || (exit.signal && `The session was ended by ${exit.signal}.`) : result.summary;
  if (problem) printError(problem);
  process.exitCode = hasLeft ? (exit.code ?? 1) : result.exitCode;
}

async function refuse(plan: TaskPlan): Promise<never> {
  await abandonPlan(plan);
  throw new UserError(
    `codeflower knows no terminal interface of ${plan.agent.title}. Use "codeflower shell", or another agent.`,
  );
}
