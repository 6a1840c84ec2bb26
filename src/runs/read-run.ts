import type { EventOf } from '../schema/events.ts';
import { eventsFrom, type Position } from '../store/journal-tail.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { type RecordedStatus, recordedStatus } from '../task/status.ts';
import { firstCommit, type RunSpec, readRunSpec } from './run-spec.ts';
import { type Call, emptyRunState, foldRun, openCalls, type RunState } from './run-state.ts';

export const phases = {
  starting: 'Starting',
  working: 'Working',
  waiting_for_answer: 'Waiting for your answer',
  waiting_for_cli: 'Waiting for the CLI',
  paused: 'Paused',
  ended: 'Ended',
};

/** All that the views show of a run. */
export interface RunView extends Pick<RunState, 'calls' | 'callCount' | 'workedMs' | 'guidance'> {
  spec: RunSpec;
  status: RecordedStatus;
  phase: keyof typeof phases;
  /** The calls under way, questions and the client's assignments included. */
  active: Call[];
  /** The latest. It is `spec.source.start` while nothing has changed. */
  commit: string;
  branch: string | undefined;
  /** Has the whole summary. Absent while it runs, and when its supervisor died. */
  finished: EventOf<'finished'> | undefined;
}

export function readRun(run: TaskFolder): Promise<RunView> {
  return runReader(run)();
}

/** Each call reads only what the journal has gained since the last. */
export function runReader(run: TaskFolder): () => Promise<RunView> {
  const spec = readRunSpec(run);
  let position: Position = { attempt: 0, bytes: 0 };
  let state = emptyRunState;
  let latest: EventOf<'commit'> | undefined;
  let finished: RunView['finished'];
  return async () => {
    const status = recordedStatus(run);
    for (const { event, end } of eventsFrom(run, position)) {
      position = end;
      state = foldRun(state, event);
      if (event.type === 'commit') latest = event;
      if (event.type === 'finished' || event.type === 'attempt_started')
        finished = event.type === 'finished' ? event : undefined;
    }
    const { calls, callCount, workedMs, guidance } = state;
    const hasEnded = status.state === 'ended';
    const active = hasEnded ? [] : openCalls(state);
    return {
      spec,
      status,
      calls,
      callCount,
      workedMs,
      guidance,
      active,
      phase: hasEnded ? 'ended' : phaseOf(state, active),
      commit: latest?.commit ?? firstCommit(spec),
      branch: (latest ?? spec.earlier)?.branch,
      finished: hasEnded ? finished : undefined,
    };
  };
}

function phaseOf({ isPaused, calls }: RunState, active: Call[]): RunView['phase'] {
  if (isPaused) return 'paused';
  if (active.some(({ waitsFor }) => waitsFor === 'user')) return 'waiting_for_answer';
  if (active.some(({ waitsFor }) => waitsFor === 'host')) return 'waiting_for_cli';
  return calls.length > 0 ? 'working' : 'starting';
}
