import { hasConcluded } from '../../runs/control-run.ts';
import { describeParticipant } from '../../runs/describe-run.ts';
import { phases, type RunView, readRun } from '../../runs/read-run.ts';
import { resumeCommand, stopOf } from '../../runs/resume-command.ts';
import { stepFolder } from '../../runs/run-spec.ts';
import type { Call } from '../../runs/run-state.ts';
import { outcomes } from '../../schema/outcome.ts';
import { oneLine } from '../../schema/status.ts';
import { formatUsage } from '../../schema/task-state.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { print, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { formatCount, formatDuration, indented, shellWord } from '../../text/wording.ts';

export async function showRunStatus(run: TaskFolder, isJson: boolean | undefined): Promise<void> {
  const view = await readRun(run);
  const { status, spec, calls, active, callCount, workedMs, branch, guidance } = view;
  if (isJson) return printJson({ ...status, run: evidenceOf(run, view) });
  const folder = shellWord(run.directory);
  const lines = [
    `Run ${run.id}: ${status.title}`,
    status.outcome ? outcomes[status.outcome].headline : phases[view.phase],
    `Participants: ${Object.entries(spec.plan.participants)
      .map(([name, each]) => describeParticipant(name, each))
      .join('; ')}`,
    calls.length > 0 && indented(columns(calls.map((call) => cellsOf(call, active.includes(call))))),
    ...active
      .filter(({ waitsFor }) => waitsFor === 'user')
      .map(
        ({ key, request = '' }) =>
          `A question:\n${indented(request)}\nReply: codeflower answer ${folder} --to ${shellWord(key)} "…"`,
      ),
    ...guidance.map(({ status, text }) => `Guidance ${status}: ${oneLine(text)}`),
    `Used: ${callCount} of ${formatCount(spec.maxCalls, 'call')}, ${formatDuration(workedMs)}, ${formatUsage(status.usage)}`,
    branch && `Branch: ${branch}`,
    status.report && `Report: ${status.report}`,
    `Folder: ${run.directory}`,
    view.finished && `Its result: codeflower result ${folder}`,
    status.state === 'ended' &&
      !hasConcluded(status.outcome) &&
      `${view.finished ? '' : 'Its process died. '}Go on: ${resumeCommand(run, stopOf(run, view))}`,
  ];
  print(lines.filter(Boolean).join('\n'));
}

export async function readEvidence(run: TaskFolder): Promise<object> {
  return evidenceOf(run, await readRun(run));
}

/** What `status --json` and `result --json` add for a run. */
function evidenceOf(run: TaskFolder, { phase, commit, branch, callCount, workedMs, guidance, calls }: RunView): object {
  const withFolders = calls.map((call) => ({ ...call, directory: call.task && stepFolder(run, call.task).directory }));
  return { phase, commit, branch, callCount, workedMs, guidance, calls: withFolders };
}

function cellsOf({ key, result, startedAt, endedAt, waitsFor }: Call, isActive: boolean): string[] {
  const state = result?.status ?? (isActive ? (waitsFor ? 'waiting' : 'working') : 'cut off');
  const end = endedAt ? Date.parse(endedAt) : Date.now();
  return [
    key,
    state,
    result || isActive ? formatDuration(end - Date.parse(startedAt)) : '',
    oneLine(result?.text ?? ''),
  ];
}
