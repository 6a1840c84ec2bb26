import { hasConcluded } from '../runs/control-run.ts';
import { describeParticipant } from '../runs/describe-run.ts';
import { hostAgent } from '../runs/plan/plan-schema.ts';
import { phases, type RunView } from '../runs/read-run.ts';
import { resumeCommand, stopOf } from '../runs/resume-command.ts';
import { type Call, documentCall } from '../runs/run-state.ts';
import { outcomes } from '../schema/outcome.ts';
import { oneLine } from '../schema/status.ts';
import { readContinueCommand } from '../store/continue-command.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { formatCount, formatDuration, formatUsage } from '../text/wording.ts';
import type { Standing } from '../work/standing.ts';
import { attachCommand } from './connection.ts';
import { pageOfList, pageOfText } from './paging.ts';
import { type CallContext, linesOf, quoted, type Reply } from './tool.ts';

export function taskStatus(task: TaskFolder, standing: Standing): Reply {
  const { id, state, isPaused, phase, round, lastStep, job, usage, agent, model } = standing;
  const now = state === 'running' ? (isPaused ? 'paused' : phase) : state;
  return {
    summary: linesOf(
      `Task ${id}: ${now}${job ? `, as job ${job.id}` : ''}`,
      state === 'running' && lastStep && quoted(lastStep),
      `Used: ${formatUsage(usage)}`,
      endingLines(standing),
      standing.outcome && standing.outcome !== 'done' && `To go on, the user runs: ${readContinueCommand(task)}`,
    ),
    data: { kind: 'task', ...commonData(standing), phase: now, agent, model, round, lastStep, job },
  };
}

export function runStatus(run: TaskFolder, view: RunView, artifactCursor: number, context: CallContext): Reply {
  const { spec, standing, phase, callCount, workedMs, commit, branch, calls } = view;
  const { participants } = spec.plan;
  const [page, next] = pageOfList(finishedCalls(calls), artifactCursor, 20);
  const artifacts = page.map((call) => ({ ...evidenceOf(call), excerpt: oneLine(call.result?.text ?? '', 300) }));
  const nextArtifactCursor = artifactCursor + artifacts.length;
  const active = view.active.map(({ key, kind, by, startedAt, waitsFor, request = '' }) => ({
    ...{ key, kind, by, startedAt, waitsFor },
    question: waitsFor === 'user' ? pageOfText(request, 0).body : undefined,
  }));
  const guidance = view.guidance.slice(-20).map(({ text, status }) => ({ text: oneLine(text), status }));
  const hasHost = phase !== 'ended' && Object.values(participants).some(({ agent }) => agent === hostAgent);
  const attach = hasHost ? attachCommand(run, context) : undefined;
  const document = documentCall(calls)?.key;
  const summary = linesOf(
    `Run ${run.id}: ${phases[phase]}`,
    `Participants: ${Object.entries(participants)
      .map(([name, each]) => describeParticipant(name, each))
      .join('; ')}`,
    ...artifacts.map(({ artifactId, status, excerpt }) => `Artifact "${artifactId}", ${status}:\n${quoted(excerpt)}`),
    artifacts.length > 0 && `For ${next ? 'the rest' : 'only newer ones'}, give artifactCursor ${nextArtifactCursor}.`,
    ...active.map(activityLine),
    attach && `The host's steps belong to another conversation. To move them here, the user runs: ${attach}`,
    ...guidance.map(({ text, status }) => `Guidance ${status}: ${text}`),
    `Used: ${callCount} of ${formatCount(spec.maxCalls, 'call')}, ${formatDuration(workedMs)}, ${formatUsage(standing.usage)}`,
    branch && `Branch: ${branch}, at ${commit.slice(0, 12)}`,
    document && `Its document is the artifact "${document}".`,
    endingLines(standing),
    phase === 'ended' &&
      !hasConcluded(standing.outcome) &&
      `To go on from a terminal: ${resumeCommand(run, stopOf(run, view))}`,
  );
  const data = {
    ...{ kind: 'run', ...commonData(standing), phase, participants, active, guidance, attachCommand: attach },
    ...{ artifacts, nextArtifactCursor, hasMoreArtifacts: next !== undefined, documentArtifactId: document },
    ...{ callCount, maxCalls: spec.maxCalls, workedMs, commit, branch },
    continuation: phase === 'ended' ? { continue_from: run.id } : undefined,
  };
  return { summary, data };
}

/** In the order of their ends, so that a cursor stays valid while the run goes on. */
export function finishedCalls(calls: Call[]): Call[] {
  return calls
    .filter(({ result }) => result && result.status !== 'stopped')
    .sort((a, b) => Date.parse(a.endedAt ?? '') - Date.parse(b.endedAt ?? ''));
}

export function evidenceOf({ key, step, kind, by, subject, startedAt, endedAt, result }: Call) {
  const { status, model, commit } = result ?? {};
  return { artifactId: key, step, kind, by, status, model, subject, commit, startedAt, endedAt };
}

function commonData({ id, title, state, outcome, usage, report, directory }: Standing): object {
  return { id, title, state, outcome, usage, report, directory, resultArtifactId: outcome && 'result' };
}

function endingLines({ outcome, summary = '', report }: Standing): string | undefined {
  return (
    outcome &&
    linesOf(
      outcomes[outcome].headline,
      quoted(summary),
      report && `Report: ${report}`,
      'Read the artifact "result" with codeflower_get_artifact.',
    )
  );
}

function activityLine({
  key,
  waitsFor,
  question = '',
}: Pick<Call, 'key' | 'waitsFor'> & { question: string | undefined }): string {
  if (waitsFor === 'host') return `"${key}" waits for the host conversation: call codeflower_claim_step.`;
  if (waitsFor === 'user')
    return `Ask the user, and call codeflower_steer_run with answerTo "${key}":\n${quoted(question)}`;
  return `At work: ${key}`;
}
