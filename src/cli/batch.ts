import { setTimeout as sleep } from 'node:timers/promises';
import { type BatchFolder, findBatch, makeBatchFolder } from '../cluster/batch/batch-folder.ts';
import { checkRows, refuseSharedFolders } from '../cluster/batch/check-rows.ts';
import { openLedger, readLedger } from '../cluster/batch/ledger.ts';
import { compileOrder, type GivenFlag, type Order, type Row } from '../cluster/batch/order.ts';
import { writePilotKeys } from '../cluster/batch/pilot.ts';
import { closingLines, Progress } from '../cluster/batch/progress.ts';
import { readRowState, readRowStates, totalCost, writeRowRecord } from '../cluster/batch/row-state.ts';
import { type Schedule, scheduleRows, type Wishes } from '../cluster/batch/schedule.ts';
import { parseSheet } from '../cluster/batch/sheet.ts';
import {
  type ArrayFlags,
  hasJobs,
  jobName,
  planSubmission,
  readSubmission,
  type Submission,
  storeSubmission,
  submitWave,
} from '../cluster/batch/slurm-array.ts';
import { applySetup } from '../cluster/sbatch.ts';
import { type Config, loadConfig } from '../config/config.ts';
import { projectOrDefault } from '../config/project.ts';
import { readTextFile } from '../config/text-file.ts';
import { userPath } from '../config/user-path.ts';
import { outcomes } from '../schema/outcome.ts';
import { UserError } from '../schema/user-error.ts';
import { formatCount, shellWord } from '../schema/wording.ts';
import { type Lease, tryLease } from '../store/lease.ts';
import type { Choices } from '../task/plan.ts';
import { prepareWorkplace } from '../task/workplace.ts';
import { print } from '../terminal/output.ts';
import { parseRowFlags } from './batch-flags.ts';
import { interruption, rowRunner } from './batch-signals.ts';

export interface BatchFlags
  extends Wishes,
    Pick<ArrayFlags, 'time' | 'partition' | 'account' | 'sbatchArg' | 'arraySize'> {
  prompt: string;
  jobs?: number;
  maxTotalCost?: number;
  name?: string;
  dryRun?: boolean;
  slurm?: boolean;
  detach?: boolean;
}

const slurmOnly = {
  time: '--time',
  partition: '--partition',
  account: '--account',
  sbatchArg: '--sbatch-arg',
  arraySize: '--array-size',
  detach: '--detach',
} as const;
const queueQuestionMs = 60_000;

export async function batchCommand(sheetFile: string, flags: BatchFlags, given: GivenFlag[]): Promise<void> {
  const order = await readOrder(sheetFile, flags, given);
  const rows = order.sheet.rows.map(compileOrder(order, parseRowFlags));
  refuseSharedFolders(order, rows);
  const shared = rows[0]?.flags ?? {};
  const config = await loadConfig(shared.config);
  if (flags.slurm) await applySetup(config);
  const project = projectOrDefault(shared, config);
  const batch = findBatch(project, userPath(sheetFile), userPath(flags.prompt), flags.name);
  if (await hasJobs(batch)) {
    print(`The batch ${batch.name} has jobs on Slurm, so nothing new is started.`);
    return followJobs(batch, readSubmission(batch), flags);
  }

  const schedule = await scheduleRows(batch, rows, flags, config);
  const [first, ...others] = [...schedule.pilot, ...schedule.rest];
  const choices = first && (await checkRows(order, [first, ...others], config, project));
  const submission =
    first && flags.slurm
      ? await planSubmission(batch, order, schedule, { ...shared, ...jobFlagsOf(flags) }, config)
      : undefined;
  print(`Batch folder: ${batch.directory}\n${planLine(order, schedule)}`);
  if (flags.dryRun) return showFirst(first, submission);
  const engine = choices && (await fetchOnce(choices));
  // A compute node may not be able to fetch the image for another engine.
  if (submission) submission.order = { ...order, flags: [...order.flags, { flag: '--engine', value: engine }] };

  const lease = await takeBatch(batch);
  const progress = new Progress(batch, order.sheet.columns[0] ?? '', schedule.states, print);
  try {
    for (const record of schedule.corrections) writeRowRecord(batch, record);
    writePilotKeys(batch, schedule.pilotKeys);
    openLedger(batch, order.maxTotalCostUsd, totalCost(schedule.states));
    progress.write(first !== undefined);
    if (submission) await submit(batch, submission);
    else await runHere(batch, order, schedule, config, progress, lease);
  } finally {
    lease.release();
  }
  if (submission) return followJobs(batch, submission, flags);
  await conclude(batch, order, flags, false);
}

async function readOrder(sheetFile: string, flags: BatchFlags, given: GivenFlag[]): Promise<Order> {
  const stray = Object.entries(slurmOnly).find(([name]) => name in flags);
  if (stray && !flags.slurm) throw new UserError(`${stray[1]} is for a job array. Add --slurm, or leave it out.`);
  return {
    sheet: parseSheet(await readTextFile(userPath(sheetFile), 'The sheet'), sheetFile),
    prompt: await readTextFile(userPath(flags.prompt), '--prompt'),
    flags: given,
    jobs: flags.jobs ?? (flags.slurm ? 20 : 1),
    isArray: flags.slurm === true,
    maxTotalCostUsd: flags.maxTotalCost,
  };
}

/** `flags` also holds the task's flags, unparsed. */
function jobFlagsOf(flags: BatchFlags): ArrayFlags {
  return Object.fromEntries(Object.entries(flags).filter(([name]) => name in slurmOnly));
}

function planLine({ jobs }: Order, { states, pilot, rest }: Schedule): string {
  const done = states.filter(({ status }) => status === 'done').length;
  const parts = [
    pilot.length > 0 && `${pilot.length} as the pilot, one at a time`,
    rest.length > 0 && `${rest.length}, at most ${jobs} at once`,
  ].filter(Boolean);
  return `${formatCount(states.length, 'row')}, ${done} done. To run: ${parts.join('; then ') || 'none'}.`;
}

function showFirst(row: Row | undefined, submission: Submission | undefined): void {
  if (row) print(`The prompt of ${row.key}:\n${row.prompt.replace(/^/gm, '  ')}`);
  if (submission) print(`The script of the first array:\n${submission.waves[0]?.array.text}`);
}

/** So that no row waits for a download, and an engine that does not work is reported once. */
async function fetchOnce({ settings, config, agent }: Choices): Promise<string> {
  const signal = interruption();
  try {
    const { engine } = await prepareWorkplace(settings, config, agent, {
      cacheDirectory: config.cacheDirectory,
      progress: print,
      signal,
    });
    await engine.diagnose?.();
    signal.throwIfAborted();
    return engine.name;
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new UserError('The batch was interrupted before any row began.', outcomes.interrupted.exitCode);
  }
}

async function takeBatch(batch: BatchFolder): Promise<Lease> {
  makeBatchFolder(batch);
  const attempt = tryLease(batch.lease);
  const where =
    'holder' in attempt
      ? `${attempt.holder.host}, as process ${attempt.holder.pid}`
      : (await hasJobs(batch)) && 'Slurm';
  if ('lease' in attempt && !where) return attempt.lease;
  throw new UserError(`The batch ${batch.name} is running on ${where}. Wait for it, or follow it in ${batch.index}.`);
}

async function runHere(
  batch: BatchFolder,
  { jobs }: Order,
  { pilot, rest }: Schedule,
  config: Config,
  progress: Progress,
  lease: Lease,
): Promise<void> {
  const runner = rowRunner(batch, config, { onChange: progress.update });
  lease.lost.addEventListener('abort', () => runner.close());
  await runner.runAll(pilot, 1);
  await runner.runAll(rest, jobs);
  progress.end();
}

async function submit(batch: BatchFolder, submission: Submission): Promise<void> {
  storeSubmission(batch, submission);
  const id = await submitWave(batch, submission, 0);
  const [first, ...later] = submission.waves;
  const more =
    later.length > 0 ? ` The others follow by themselves, in ${formatCount(later.length, 'more array')}.` : '';
  if (id)
    print(`Submitted job array ${id}, of ${formatCount(first?.rows.length ?? 0, 'row')}.${more}\nLogs: ${batch.logs}`);
}

/** Reads the rows' files. Slurm is asked only now and then, in case the jobs were cancelled. */
async function followJobs(batch: BatchFolder, { order }: Submission, flags: BatchFlags): Promise<void> {
  print(`The jobs go on without this command. To stop them: scancel --name=${shellWord(jobName(batch))}`);
  const signal = interruption();
  let isOnSlurm = readLedger(batch).isOnSlurm;
  if (flags.detach || flags.dryRun) return conclude(batch, order, flags, isOnSlurm);
  const progress = new Progress(
    batch,
    order.sheet.columns[0] ?? '',
    await readRowStates(batch, order.sheet.rows),
    print,
  );
  for (let askedAt = Date.now(); isOnSlurm && !signal.aborted; ) {
    isOnSlurm = readLedger(batch).isOnSlurm;
    if (Date.now() - askedAt > queueQuestionMs) {
      // A controller that is restarting has not lost its jobs.
      isOnSlurm = await hasJobs(batch).catch(() => true);
      askedAt = Date.now();
    }
    const began = Date.now();
    for (const { key, status } of progress.states)
      if (status !== 'done') progress.update(await readRowState(batch, key));
    if (isOnSlurm)
      await sleep(Math.max(1_000, 30 * (Date.now() - began)), undefined, { signal }).catch(() => undefined);
  }
  progress.end();
  await conclude(batch, order, flags, isOnSlurm);
}

/** The verdict is read from the tasks' folders, not remembered. */
async function conclude(batch: BatchFolder, { sheet }: Order, flags: BatchFlags, isRunning: boolean): Promise<void> {
  const states = await readRowStates(batch, sheet.rows);
  new Progress(batch, sheet.columns[0] ?? '', states, print).write(isRunning);
  const { stop } = readLedger(batch);
  const isDone = states.every(({ status }) => status === 'done');
  if (stop && !isDone) print(`Stopped: ${stop.reason}`);
  print(closingLines(batch, states, flags.first !== undefined).join('\n'));
  if (isDone) return;
  const command = flags.first ? 'this command without --first' : 'the same command';
  print(isRunning ? 'To follow the jobs, run the same command.' : `To go on with what is not done, run ${command}.`);
  const outcome = interruption().aborted ? 'interrupted' : stop?.outcome;
  process.exitCode = outcome === 'interrupted' || outcome === 'not_signed_in' ? outcomes[outcome].exitCode : 2;
}
