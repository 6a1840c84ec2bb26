import type { BatchFolder } from '../../batches/batch-folder.ts';
import { readLaunch } from '../../batches/batch-status.ts';
import { type Audience, RowRunner } from '../../batches/row-runner.ts';
import type { RowState } from '../../batches/row-state.ts';
import type { Config } from '../../config/config.ts';
import { print } from '../../terminal/output.ts';
import { batchResult } from '../../work/batch-work.ts';
import { interruption, keepAwake, obeySignals, runOnFinish } from '../signals.ts';

/** A signal means to each running row what it means to a task, and no row starts after it. */
export function rowRunner(batch: BatchFolder, config: Config, audience: Partial<Audience>): RowRunner {
  const onFinish = readLaunch(batch)?.onFinish ? {} : { onFinish: runOnFinish };
  const runner = new RowRunner(batch, config, { ...audience, ...onFinish, say: print });
  interruption().addEventListener('abort', () => runner.close());
  obeySignals('task', {
    wrapUp() {
      print('The running rows are wrapping up. Press Ctrl+C again to stop now.');
      for (const attempt of runner.running) attempt.wrapUp();
    },
    warnOfEnd() {
      for (const attempt of runner.running) attempt.warnOfEnd();
    },
    stop(outcome, reason) {
      if (outcome === 'failed') print(`The batch stops. ${reason}`);
      runner.close();
      for (const attempt of runner.running) attempt.stop(outcome, reason);
    },
  });
  void keepAwake();
  return runner;
}

/** Runs --on-finish, if it is for the whole batch. */
export async function finishBatch(batch: BatchFolder, states: RowState[]): Promise<void> {
  const command = readLaunch(batch)?.onFinish;
  if (command) await runOnFinish(command, batchResult(batch, 'ended', states));
}
