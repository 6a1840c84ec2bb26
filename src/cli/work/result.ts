import * as z from 'zod/mini';
import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { type Outcome, outcomeSchema, outcomes } from '../../schema/outcome.ts';
import { storedFormat } from '../../schema/spec.ts';
import { resultOf } from '../../schema/task-state.ts';
import { readContinueCommand } from '../../store/continue-command.ts';
import { readState } from '../../store/journal.ts';
import { readRecordIfWhole } from '../../store/record.ts';
import { isRun, isStep, type TaskFolder } from '../../store/task-folder.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { print, printJson } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { indented, shellWord } from '../../text/wording.ts';
import { awaitClosing } from '../../work/await-release.ts';
import { awaitChange, statusOf, type WorkStatus } from '../../work/status.ts';

type ResultFlags = TaskRequest & { json?: boolean };

/** As timeout(1) has it. */
const gaveUpExitCode = 124;

const shownSchema = z.looseObject({
  outcome: outcomeSchema,
  exitCode: z.int(),
  summary: z.string(),
  closingWords: z.optional(z.string()),
  attempts: z.int(),
  report: z.nullable(z.string()),
});
type Shown = z.infer<typeof shownSchema>;

export async function resultCommand(name: string, flags: ResultFlags): Promise<void> {
  const task = locateTask(name, flags, await loadConfig(flags.config));
  const status = await statusOf(task);
  if (!status.outcome) {
    const cure = `Wait for it: codeflower wait ${shellWord(task.directory)}`;
    throw new UserError(`Task ${task.id} has no result yet: its state is ${status.state}. ${cure}`);
  }
  await showResult(task, status, status.outcome, flags);
}

export async function waitCommand(name: string, flags: ResultFlags): Promise<void> {
  const task = locateTask(name, flags, await loadConfig(flags.config));
  const deadline = Date.now() + (flags.timeout ?? Infinity);
  const isLate = (): boolean => Date.now() >= deadline;
  for (;;) {
    const status = await statusOf(task);
    if (status.outcome) {
      await awaitClosing(task, deadline);
      return showResult(task, status, status.outcome, flags);
    }
    if (isLate())
      throw new UserError(
        `Task ${task.id} has not ended within --timeout. Its state is ${status.state}.`,
        gaveUpExitCode,
      );
    await awaitChange(task, status, isLate);
  }
}

async function showResult(task: TaskFolder, status: WorkStatus, outcome: Outcome, flags: ResultFlags): Promise<void> {
  const recorded =
    status.exitCode === undefined ? undefined : (storedResult(task, status) ?? resultOf(await readState(task)));
  const result = recorded ?? unrecordedResult(status, outcome);
  process.exitCode = result.exitCode;
  if (flags.json)
    return printJson(
      isRun(task) ? { ...result, run: await (await import('../runs/look.ts')).readEvidence(task) } : result,
    );
  const lines = [
    outcomes[result.outcome].headline,
    indented(result.summary),
    result.closingWords && `The agent's closing words:\n${indented(result.closingWords)}`,
    result.report && `Report: ${result.report}`,
    result.outcome !== 'done' && !isRun(task) && !isStep(task) && `Continue: ${readContinueCommand(task)}`,
  ];
  print(lines.filter(Boolean).join('\n'));
}

/** Undefined if it is lost, or is an earlier attempt's. */
function storedResult(task: TaskFolder, { attempt }: WorkStatus): Shown | undefined {
  const result = readRecordIfWhole(task.result, shownSchema);
  return result?.attempts === attempt ? result : undefined;
}

/** For a task whose process died, or whose job never began it. */
function unrecordedResult({ id, summary = '', attempt, rounds, usage }: WorkStatus, outcome: Outcome): Shown {
  const { exitCode } = outcomes[outcome];
  return {
    format: storedFormat,
    id,
    outcome,
    exitCode,
    summary,
    attempts: attempt,
    rounds,
    usage,
    checks: [],
    report: null,
  };
}
