import { spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/config.ts';
import { createClone } from '../git/clone/clone-folder.ts';
import { packageRoot } from '../paths/package-root.ts';
import { removeScratch } from '../sandbox/scratch.ts';
import { readStatus } from '../store/journal-tail.ts';
import { writeRecord } from '../store/record.ts';
import { createTaskFolder, type TaskFolder } from '../store/task-folder.ts';
import { makeTask } from '../task/plan/new-task.ts';
import { UserError } from '../text/user-error.ts';
import { isWriter, judgesOf, stepsOf } from './plan/steps.ts';
import { attachmentsFolder, firstCommit, type RunSpec } from './run-spec.ts';

/** Makes the run's folder, and its clone if it has or will have code of its own. Nothing runs yet. */
export async function createRun(spec: RunSpec, project: string, config: Config): Promise<TaskFolder> {
  const { plan, source, isolation } = spec;
  const run = createTaskFolder(project);
  try {
    const steps = stepsOf(plan);
    // An earlier run's code that this one only reads is no result of it, so `apply` must not find it here.
    const judgesEarlierCode = firstCommit(spec) !== source.start && judgesOf(steps, undefined).length > 0;
    const hasCode = steps.some(isWriter) || judgesEarlierCode;
    const branch = spec.story?.branch ?? `codeflower/${run.id}`;
    const clone = hasCode ? (await createClone(run, source, branch, firstCommit(spec))).clone : undefined;
    for (const { name, content } of plan.attachments ?? []) {
      mkdirSync(attachmentsFolder(run), { recursive: true });
      writeFileSync(join(attachmentsFolder(run), name), content);
    }
    writeRecord(run.run, spec);
    const agent = [...new Set(Object.values(plan.participants).map((each) => each.agent))].join('+');
    const { lease } = await makeTask(
      run,
      { prompt: plan.goal, agent, wantsReport: true, isolation, clone },
      spec.folders,
      config,
    );
    lease.release();
    return run;
  } catch (error) {
    await removeScratch(run.directory);
    throw error;
  }
}

/** Starts or resumes a run in a process that outlives this one. Settles when that has begun its attempt. */
export function startRun(run: TaskFolder, config: Config): Promise<void> {
  const before = readStatus(run).attempt;
  return startDetached(run, ['supervise', run.directory], config, () => readStatus(run).attempt > before);
}

/** Runs `codeflower COMMAND` for a run or a task, with its errors in that folder's log. */
export async function startDetached(
  run: Pick<TaskFolder, 'id' | 'log'>,
  command: string[],
  config: Config,
  hasBegun: () => boolean,
): Promise<void> {
  const words = [...command, ...(existsSync(config.directory) ? ['--config', config.directory] : [])];
  const log = openSync(run.log, 'a');
  const child = spawn(process.execPath, [join(packageRoot, 'dist', 'codeflower.cjs'), ...words], {
    detached: true,
    stdio: ['ignore', 'ignore', log],
  });
  closeSync(log);
  let isGone = false;
  for (const event of ['exit', 'error'])
    child.on(event, () => {
      isGone = true;
    });
  child.unref();
  for (let wasGone = false; !hasBegun(); await sleep(10)) {
    if (wasGone) throw new UserError(`${run.id} did not start. ${readFileSync(run.log, 'utf8').trim().slice(-1_000)}`);
    wasGone = isGone;
  }
}
