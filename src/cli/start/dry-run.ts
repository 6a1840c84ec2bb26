import type { TaskRequest } from '../../request/request.ts';
import { abandonPlan } from '../../task/plan/plan.ts';
import { type Preview, previewOf } from '../../task/plan/preview.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { formatBytes, formatDuration, nameSome } from '../../text/wording.ts';
import { planTask, readRequest } from './plan-task.ts';

export async function dryRunCommand(words: string[], flags: TaskRequest & { outputMode?: string }): Promise<void> {
  const { text, request, config } = await readRequest('task', words, flags);
  const plan = await planTask(text, request, config);
  try {
    const preview = await previewOf(plan);
    if (flags.outputMode === 'json') printJson(preview);
    else print(previewLines(preview));
    printError(`This was a dry run. Nothing was started${plan.isNew ? ', and no task was made' : ''}.`);
  } finally {
    await abandonPlan(plan);
  }
}

function previewLines({ agent, sandbox, clone, mounts, hidden, readOnly, network, limits, prompt }: Preview): string {
  const table = (rows: string[][]): string => columns(rows, Infinity);
  const given = (fields: object): string =>
    table(
      Object.entries(fields).flatMap(([name, value]) => (`${value ?? ''}` ? [[name, [value].flat().join(', ')]] : [])),
    );
  const time = (ms: number | undefined): string => (ms === undefined ? 'none' : formatDuration(ms));
  const sections = {
    Agent: given(agent),
    Sandbox: given(sandbox),
    'Private clone':
      clone &&
      given({
        of: clone.repository,
        at: clone.head,
        uncommitted: nameSome(clone.snapshotted, 20),
        branch: clone.branch,
      }),
    Mounts: table(mounts.map(({ source, target, writable }) => [target, writable ? 'writable' : 'read-only', source])),
    'Hidden in them': hidden.join('\n'),
    'Read-only in them': readOnly.join('\n'),
    Network: network.isIsolated
      ? `isolated, but for the model and these hosts (${network.allowlist}):\n${network.hosts.join('\n') || 'none'}`
      : network.kind,
    Limits: given({
      rounds: limits.maxRounds,
      timeout: time(limits.timeoutMs),
      'time told': limits.timeLimitMs && time(limits.timeLimitMs),
      cost: limits.maxCostUsd ? `$${limits.maxCostUsd}` : 'none',
      tokens: limits.maxTokens ?? 'none',
      CPUs: limits.cpus ?? 'all',
      memory: limits.memoryBytes ? formatBytes(limits.memoryBytes) : 'all',
      GPUs: limits.gpus ?? 'none',
      'longest wait': time(limits.maxWaitMs),
      'each check': time(limits.checkTimeoutMs),
    }),
    "Instructions, added to the agent's own": prompt.instructions,
    Goal: prompt.goal,
    'First message': prompt.message,
  };
  return Object.entries(sections)
    .flatMap(([title, text]) => (text ? `${title}:\n${text.trim().replace(/^(?=.)/gm, '  ')}` : []))
    .join('\n\n');
}
