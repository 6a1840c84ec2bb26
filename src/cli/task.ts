import { type Config, loadConfig } from '../config/config.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { readText, readTextFile } from '../config/text-file.ts';
import { userPath } from '../config/user-path.ts';
import { currentAllocation } from '../sandbox/allocation/allocation.ts';
import type { TaskResult } from '../schema/task-state.ts';
import { UserError } from '../schema/user-error.ts';
import { post } from '../store/inbox.ts';
import { planContinuation } from '../task/continued-task.ts';
import { planNewTask } from '../task/new-task.ts';
import type { Plan } from '../task/plan.ts';
import { runAttempt } from '../task/run-attempt.ts';
import { printError } from '../terminal/output.ts';
import { viewOf } from './task-view.ts';

const stopSignals = ['SIGTERM', 'SIGHUP'] as const;
let exitTimer: NodeJS.Timeout | undefined;

export async function taskCommand(words: string[], flags: TaskFlags & { outputMode?: string }): Promise<void> {
  const [config, text] = await Promise.all([loadConfig(flags.config), readRequest(words, flags)]);
  const mayAsk = (words[0] ?? flags.prompt) !== '-' && flags.outputMode !== 'json';
  const planAnew = (): Promise<Plan> => (mayAsk ? planAsking : planTask)(text, flags, config);
  const allocation = await currentAllocation();
  const plan = allocation
    ? await (await import('../cluster/requeue.ts')).planInJob(allocation, { text, flags, config }, planAnew)
    : await planAnew();
  if ('alreadyDone' in plan) printError(`An earlier run of this job has done the task: ${plan.alreadyDone.directory}`);
  else {
    const result = await runPlan(plan, flags.outputMode);
    if (mayAsk && result.outcome === 'not_signed_in') {
      const renewed = await (await import('./first-use.ts')).planWithNewLogin(plan, result, flags);
      if (renewed) await runPlan(renewed, flags.outputMode);
    }
  }
}

export function planTask(text: string | undefined, flags: TaskFlags, config: Config): Promise<Plan> {
  return flags.continue
    ? planContinuation(flags.continue, text, flags, config)
    : planNewTask(required(text), flags, config);
}

/** In a terminal, a missing agent is asked for, and a missing login is made. */
export function planAsking(text: string | undefined, flags: TaskFlags, config: Config): Promise<Plan> {
  return planTask(text, flags, config).catch(async (error: unknown) =>
    (await import('./first-use.ts')).planWithHelp(error, flags, config, (given) => planTask(text, given, config)),
  );
}

/** `onResult` comes before --on-finish, which may outlast a job. */
export async function runPlan(
  plan: Plan,
  outputMode?: string,
  onResult?: (result: TaskResult) => Promise<void>,
): Promise<TaskResult> {
  clearTimeout(exitTimer);
  if (plan.spec.team) await (await import('../teams/lead.ts')).takeTheLead(plan, plan.spec.team);
  const view = await viewOf(
    {
      clock: () => ({ startedAt: plan.startedAt, deadline: plan.limits.deadline }),
      steer: (text) => post(plan.task, 'steer', text),
    },
    outputMode,
  );
  plan.measure = view.measure;
  plan.onLoaded = stopOptimizing;
  const attempt = runAttempt(plan, (event, state) => view.show(event, state));
  process.on('SIGINT', attempt.wrapUp);
  process.on('SIGUSR2', attempt.warnOfEnd);
  let isHurried = false;
  for (const signal of stopSignals) {
    process.on(signal, () => {
      isHurried = true;
      attempt.stop('interrupted', `The task was stopped by ${signal}.`);
    });
  }
  // Even a fault of ours leaves records, a report and no sandbox.
  process.on('uncaughtException', (error) =>
    attempt.stop('failed', `codeflower met an unexpected error: ${error.stack}`),
  );
  if (process.platform === 'darwin') await keepAwake();
  const result = await attempt.result.finally(view.close);
  process.exitCode = result.exitCode;
  if (result.exitCode === 1 || result.exitCode === 3) printError(result.summary);
  await onResult?.(result);
  if (plan.settings.onFinish) await runOnFinish(plan.settings.onFinish, result, isHurried ? 3_000 : 600_000);
  // A reader that has stopped reading keeps the command only as long as nothing says that it must end.
  const leftMs = isHurried ? 0 : plan.limits.deadline - Date.now();
  if (leftMs < 2 ** 31) exitTimer = setTimeout(() => process.exit(), Math.max(leftMs, 1_000));
  return result;
}

export async function readRequest(words: string[], { prompt }: TaskFlags): Promise<string | undefined> {
  const [word, ...more] = words;
  if (more.length > 0)
    throw new UserError(
      `The task is ${words.length} arguments, the second "${more[0]}". Put it in quotes, and give each folder its own flag.`,
    );
  if (word !== undefined && prompt !== undefined)
    throw new UserError('Give the task as an argument or with --prompt, not both.');
  const file = prompt === '-' ? undefined : prompt;
  const source = file ? `--prompt ${file}` : (word ?? prompt) === '-' ? 'Standard input' : 'The task';
  const text = file
    ? await readTextFile(userPath(file), '--prompt')
    : (word ?? prompt) === '-'
      ? await readText(process.stdin, source)
      : word;
  if (text?.trim() === '') throw new UserError(`${source} is empty. Say in plain words what the agent should do.`);
  return text?.trim();
}

function required(text: string | undefined): string {
  if (text === undefined)
    throw new UserError('There is no task. Give it in quotes, with --prompt FILE, or as - for standard input.');
  return text;
}

/** A supervisor mostly waits, and V8's optimizing compiler takes 4 MB. The flag voids the bytecode caches, so it waits for those. */
async function stopOptimizing(): Promise<void> {
  (await import('node:v8')).setFlagsFromString('--no-opt');
}

/** caffeinate ends by itself when this process does. */
export async function keepAwake(): Promise<void> {
  const { spawn } = await import('node:child_process');
  spawn('caffeinate', ['-i', '-s', '-w', String(process.pid)], { stdio: 'ignore', detached: true })
    .on('error', () => printError('caffeinate did not start, so this Mac may sleep during the task.'))
    .unref();
}

/** Its output goes to standard error, so that standard output stays the task's. It cannot change the exit status. */
export async function runOnFinish(command: string, result: TaskResult, timeout: number): Promise<void> {
  const { execa } = await import('execa');
  const stop = new AbortController();
  for (const signal of ['SIGINT', ...stopSignals]) process.on(signal, () => stop.abort());
  const input = `${JSON.stringify(result, null, 2)}\n`;
  const run = await execa(command, {
    shell: true,
    input,
    stdout: 2,
    stderr: 2,
    timeout,
    cancelSignal: stop.signal,
    reject: false,
  });
  if (run.failed) printError(`--on-finish: ${run.shortMessage}`);
}
