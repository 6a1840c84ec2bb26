import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { outcomes } from '../../schema/outcome.ts';
import { formatUsage } from '../../schema/task-state.ts';
import { isSuspendedJob } from '../../slurm/job-state.ts';
import { readContinueCommand } from '../../store/continue-command.ts';
import { isRun, isStep, type TaskFolder } from '../../store/task-folder.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { print, printJson } from '../../terminal/output.ts';
import { formatCount, formatDuration } from '../../text/wording.ts';
import { statusOf, type WorkStatus } from '../../work/status.ts';

export async function statusCommand(
  name: string,
  flags: TaskRequest & { json?: boolean; unfinished?: boolean },
): Promise<void> {
  if (flags.unfinished)
    return (await import('./list.ts')).listCommand({ ...flags, only: ['queued', 'running', 'unknown', 'not_done'] });
  const task = locateTask(name, flags, await loadConfig(flags.config));
  if (isRun(task)) return (await import('../runs/look.ts')).showRunStatus(task, flags.json);
  const status = await statusOf(task);
  if (flags.json) printJson(status);
  else print(statusLines(task, status));
}

export function headlineOf(status: WorkStatus): string {
  const { state, outcome, summary, slurm, host, phase, isPaused, isWrappingUp, round, maxRounds } = status;
  if (state === 'running') {
    const doing = isPaused ? 'paused' : isWrappingUp ? 'wrapping up' : phase;
    return `Running on ${host}: ${doing}${round ? `, round ${round} of ${maxRounds}` : ''}`;
  }
  if (state === 'queued') {
    if (slurm && isSuspendedJob(slurm)) return `Suspended by Slurm, on ${slurm.node}`;
    if (slurm?.node) return `Starting on ${slurm.node}`;
    const leftMs = Date.parse(slurm?.startsAt ?? '') - Date.now();
    return `Queued${slurm?.reason ? ` (${slurm.reason})` : ''}${leftMs > 0 ? `, to start in ${formatDuration(leftMs)}` : ''}`;
  }
  return `${outcome ? outcomes[outcome].headline : 'Submitted, but Slurm does not say more'}\n  ${summary}`;
}

function statusLines(task: TaskFolder, status: WorkStatus): string {
  const { id, title, state, directory, job, slurm, jobLog, agent, model, lastStep, updatedAt, attempt } = status;
  const ago = formatDuration(Date.now() - Date.parse(updatedAt ?? ''));
  return [
    `Task ${id}: ${title}`,
    headlineOf(status),
    job && `Job: ${job.scheduler} ${job.id}${slurm ? `, ${slurm.state}` : ''}`,
    jobLog && `Its output: ${jobLog}`,
    agent && `Agent: ${agent}${model ? `, with ${model}` : ''}`,
    state === 'running' && lastStep && `Last heard of ${ago} ago:\n  ${lastStep}`,
    attempt > 0 &&
      `Used: ${formatCount(attempt, 'attempt')}, ${formatCount(status.rounds, 'round')}, ${formatUsage(status.usage)}`,
    status.retryAt && `The limit is lifted at ${status.retryAt}.`,
    status.report && `Report: ${status.report}`,
    `Folder: ${directory}`,
    state === 'ended' && status.outcome !== 'done' && !isStep(task) && `Continue: ${readContinueCommand(task)}`,
  ]
    .filter(Boolean)
    .join('\n');
}
