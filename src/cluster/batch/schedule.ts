import { chooseAgent } from '../../agents/catalog.ts';
import type { Config } from '../../config/config.ts';
import { planIsolation } from '../../config/isolation.ts';
import { resolveSettings } from '../../config/settings.ts';
import { userPath } from '../../config/user-path.ts';
import { verifyFolder } from '../../sandbox/mounts.ts';
import type { Folder } from '../../schema/spec.ts';
import { UserError } from '../../schema/user-error.ts';
import { formatCount, nameSome } from '../../schema/wording.ts';
import { readSpec, type TaskFolder } from '../../store/task-folder.ts';
import { digestOf } from '../digest.ts';
import type { BatchFolder } from './batch-folder.ts';
import type { Row } from './order.ts';
import { readPilotKeys } from './pilot.ts';
import { hasOtherSettings } from './row-settings.ts';
import { type RowRecord, type RowState, readRowState, stateOfRecord } from './row-state.ts';

export interface Wishes {
  first?: number | undefined;
  redo?: 'all' | 'unfinished' | undefined;
}

export interface Schedule {
  /** These go first, one at a time. */
  pilot: Row[];
  rest: Row[];
  /** All rows of the pilot, done or not. */
  pilotKeys: string[];
  /** Of every row, as it stands before the run. */
  states: RowState[];
  /** To write before any row starts, so that an old "done" never answers for a new request. */
  corrections: RowRecord[];
  /** The keys of rows that began with another request, when --redo does not say what becomes of them. */
  changed: string[];
  /** As they stood: the rows that begin anew because their results are gone. */
  lost: RowState[];
}

/** Decides which rows run. Changes nothing on disk. */
export async function scheduleRows(
  batch: BatchFolder,
  rows: Row[],
  { first, redo }: Wishes,
  config: Config,
): Promise<Schedule> {
  const oldPilot = new Set(readPilotKeys(batch));
  const schedule: Schedule = { pilot: [], rest: [], pilotKeys: [], states: [], corrections: [], changed: [], lost: [] };
  const failedBefore: Row[] = [];
  for (const [index, row] of rows.entries()) {
    const before = await readRowState(batch, row.key);
    const { key } = before;
    const { state, isChanged } = await reconsider(batch, row, before, redo, config);
    if (isChanged && !redo) schedule.changed.push(key);
    if (before.status === 'results_missing') schedule.lost.push(before);
    if (state.record !== before.record) schedule.corrections.push(state.record);
    schedule.states.push(state);
    const isAsked = first === undefined || index < first;
    const isPilot = oldPilot.has(key) || (first !== undefined && isAsked && !state.task);
    if (isPilot) schedule.pilotKeys.push(key);
    if (!isAsked || state.status === 'done') continue;
    const hasFailed = !['not_started', 'cut_off', 'interrupted', 'usage_limit'].includes(state.status);
    (isPilot ? schedule.pilot : hasFailed ? failedBefore : schedule.rest).push(row);
  }
  // Else five rows that always fail would stop each run before it came to the others.
  return { ...schedule, rest: [...schedule.rest, ...failedBefore] };
}

export function changedRowsError({ name }: BatchFolder, { changed }: Schedule): UserError {
  return new UserError(
    `${formatCount(changed.length, 'row')} of the batch ${name} began with another prompt, cell, set-up, variable, agent, network or folder: ${nameSome(changed)}. ` +
      'To start them anew, give --redo all; to keep those that are done, --redo unfinished. For a batch of its own, give --name.',
  );
}

/** How a row stands for what is asked now. Its record is a new object only if it has to be written. */
async function reconsider(
  batch: BatchFolder,
  row: Row,
  state: RowState,
  redo: Wishes['redo'],
  config: Config,
): Promise<{ state: RowState; isChanged: boolean }> {
  const { key, task, status, record, costUsd } = state;
  if (!task) return { state, isChanged: false };
  const anew: RowState = { key, status: 'not_started', costUsd, record: { key, earlierCostUsd: costUsd } };
  const wasDone = status === 'done' || status === 'outdated';
  if (status === 'results_missing' || (!wasDone && status !== 'running' && hasLostFolder(task)))
    return { state: anew, isChanged: false };
  const settings = await resolveSettings(row.flags, config, chooseAgent(row.flags.agent, config)).catch(
    (error: unknown) => {
      // A row that is to run has its flags checked later, by an error that names it.
      if (wasDone) throw error;
    },
  );
  const isChanged =
    record.request !== requestDigest(row, config, batch.project) ||
    (settings !== undefined && hasOtherSettings(row, settings, task, record.settings));
  if (isChanged && (redo === 'all' || (redo && !wasDone))) return { state: anew, isChanged };
  const isOutdated = (isChanged && !redo) || undefined;
  const hasNewChecks =
    wasDone && !isOutdated && settings?.checks.some((check) => !record.checks?.includes(digestOf(check)));
  if (isOutdated === record.isOutdated && !hasNewChecks) return { state, isChanged };
  const corrected = {
    ...record,
    isOutdated,
    ...(hasNewChecks && { problem: 'It has not passed its new checks yet.' }),
  };
  return { state: await stateOfRecord(batch, corrected), isChanged };
}

/** Such a task cannot be continued. The pilot's results are among the folders that are bound. */
function hasLostFolder(task: TaskFolder): boolean {
  let folders: Folder[] = [];
  try {
    ({ folders } = readSpec(task));
    for (const folder of folders) if (folder.role === 'output' || folder.role === 'bind') verifyFolder(folder);
    return false;
  } catch {
    // A task whose own records are damaged keeps saying so.
    return folders.length > 0;
  }
}

/** Of what a continued task cannot change, and of the cells that reach it in other ways. */
export function requestDigest({ prompt, flags, cellVariables }: Row, config: Config, project: string): string {
  const folders = [flags.input, flags.output, flags.code, flags.skills].map((paths = []) =>
    paths.map((path) => userPath(path)),
  );
  const [agent, isolation] = [chooseAgent(flags.agent, config), planIsolation(flags, config, project)];
  return digestOf([prompt, folders, flags.bind, flags.condaEnv, flags.skipReport, agent, isolation, cellVariables]);
}
