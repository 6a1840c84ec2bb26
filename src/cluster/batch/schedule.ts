import { chooseAgent } from '../../agents/catalog.ts';
import type { Config } from '../../config/config.ts';
import { planIsolation } from '../../config/isolation.ts';
import { resolveSettings } from '../../config/settings.ts';
import { userPath } from '../../config/user-path.ts';
import { UserError } from '../../schema/user-error.ts';
import { formatCount, nameSome } from '../../schema/wording.ts';
import { digestOf } from '../digest.ts';
import type { BatchFolder } from './batch-folder.ts';
import type { Row } from './order.ts';
import { readPilotKeys } from './pilot.ts';
import { type RowRecord, type RowState, readRowState } from './row-state.ts';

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
}

/** Decides which rows run. Changes nothing on disk. */
export async function scheduleRows(
  batch: BatchFolder,
  rows: Row[],
  { first, redo }: Wishes,
  config: Config,
): Promise<Schedule> {
  const oldPilot = new Set(readPilotKeys(batch));
  const schedule: Schedule = { pilot: [], rest: [], pilotKeys: [], states: [], corrections: [] };
  const changed: string[] = [];
  const failedBefore: Row[] = [];
  for (const [index, row] of rows.entries()) {
    let state = await readRowState(batch, row.key);
    const { key, task, status, record, costUsd } = state;
    const isChanged = task && record.request !== requestDigest(row, config, batch.project);
    if (isChanged && !redo) changed.push(key);
    if (isChanged && (redo === 'all' || status !== 'done')) {
      state = { key, status: 'not_started', costUsd, record: { key, earlierCostUsd: costUsd } };
      schedule.corrections.push(state.record);
    } else if (status === 'done' && (await hasNewChecks(row, record, config))) {
      state = { ...state, status: 'failed', record: { ...record, problem: 'It has not passed its new checks yet.' } };
      schedule.corrections.push(state.record);
    }
    schedule.states.push(state);
    const isAsked = first === undefined || index < first;
    const isPilot = oldPilot.has(key) || (first !== undefined && isAsked && !state.task);
    if (isPilot) schedule.pilotKeys.push(key);
    if (!isAsked || state.status === 'done') continue;
    const hasFailed = !['not_started', 'cut_off', 'interrupted', 'usage_limit'].includes(state.status);
    (isPilot ? schedule.pilot : hasFailed ? failedBefore : schedule.rest).push(row);
  }
  if (changed.length > 0) {
    throw new UserError(
      `${formatCount(changed.length, 'row')} of the batch ${batch.name} began with another prompt, agent, network or folder: ${nameSome(changed)}. ` +
        'To start them anew, give --redo all; to keep those that are done, --redo unfinished. For a batch of its own, give --name.',
    );
  }
  // Else five rows that always fail would stop each run before it came to the others.
  return { ...schedule, rest: [...schedule.rest, ...failedBefore] };
}

/** Of what a continued task cannot change, and of the cells that reach it in other ways. */
export function requestDigest({ prompt, flags, cellVariables }: Row, config: Config, project: string): string {
  const folders = [flags.input, flags.output, flags.code, flags.skills].map((paths = []) =>
    paths.map((path) => userPath(path)),
  );
  const [agent, isolation] = [chooseAgent(flags.agent, config), planIsolation(flags, config, project)];
  return digestOf([prompt, folders, flags.bind, flags.condaEnv, flags.skipReport, agent, isolation, cellVariables]);
}

async function hasNewChecks({ flags }: Row, { checks: passed = [] }: RowRecord, config: Config): Promise<boolean> {
  const { checks } = await resolveSettings(flags, config, chooseAgent(flags.agent, config));
  return checks.some((check) => !passed.includes(digestOf(check)));
}
