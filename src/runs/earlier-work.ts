import type { Config } from '../config/config.ts';
import type { ProjectFlags } from '../config/project.ts';
import { isRun } from '../store/task-folder.ts';
import { locateTask } from '../task/plan/continued-task.ts';
import { UserError } from '../text/user-error.ts';
import type { RunPlan } from './plan/plan-schema.ts';
import { readRun } from './read-run.ts';
import type { RunSpec } from './run-spec.ts';
import { documentCall } from './run-state.ts';

/** What a new run can take over from one that has ended. */
export interface EarlierWork extends Pick<RunPlan, 'participants'> {
  id: string;
  repository: string;
  start: string;
  /** What it wrote must stay off the open network. */
  isIsolated: boolean;
  document: string | undefined;
  /** Absent if it changed no code. */
  code: (Pick<RunSpec, 'source' | 'base'> & { commit: string; branch: string | undefined }) | undefined;
}

export async function earlierWork(name: string, flags: ProjectFlags, config: Config): Promise<EarlierWork> {
  const folder = locateTask(name, flags, config);
  const { id } = folder;
  if (!isRun(folder)) throw new UserError(`${id} is a task, not a run. Give its branch as source.revision.`);
  const { spec, status, calls, commit, branch } = await readRun(folder);
  if (status.state !== 'ended') throw new UserError(`Run ${id} has not ended. Wait for it, or cancel it.`);
  if (calls.some(({ kind, result }) => (kind === 'implement' || kind === 'fix') && !result))
    throw new UserError(`Run ${id} was cut off while it wrote code. Save that work first: codeflower resume ${id}`);
  const { source, base, plan } = spec;
  return {
    ...{ id, repository: source.repository, start: source.start, participants: plan.participants },
    isIsolated: spec.isolation !== undefined,
    document: documentCall(calls)?.result?.text ?? spec.earlier?.document,
    code: commit === source.start ? undefined : { source, base, commit, branch },
  };
}
