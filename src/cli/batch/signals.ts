import type { BatchFolder } from '../../batches/batch-folder.ts';
import { type Audience, RowRunner } from '../../batches/row-runner.ts';
import type { Config } from '../../config/config.ts';
import { print } from '../../terminal/output.ts';
import { interruption, keepAwake, runOnFinish } from '../signals.ts';

/** A signal means to each running row what it means to a task, and no row starts after it. */
export function rowRunner(batch: BatchFolder, config: Config, audience: Partial<Audience>): RowRunner {
  let isHurried = false;
  const runner = new RowRunner(batch, config, {
    ...audience,
    say: print,
    onFinish: (command, result) => runOnFinish(command, result, isHurried ? 3_000 : 600_000),
  });
  const stopAll = (outcome: 'interrupted' | 'failed', reason: string): void => {
    isHurried = true;
    runner.close();
    for (const attempt of runner.running) attempt.stop(outcome, reason);
  };
  // Each row's --on-finish listens too.
  process.setMaxListeners(0);
  interruption().addEventListener('abort', () => runner.close());
  process.on('SIGINT', () => {
    print('The running rows are wrapping up. Press Ctrl+C again to stop now.');
    for (const attempt of runner.running) attempt.wrapUp();
  });
  process.on('SIGUSR2', () => {
    for (const attempt of runner.running) attempt.warnOfEnd();
  });
  for (const signal of ['SIGTERM', 'SIGHUP'])
    process.on(signal, () => stopAll('interrupted', `The task was stopped by ${signal}.`));
  process.on('uncaughtException', (error) => {
    print(`codeflower met an unexpected error, and stops the batch: ${error.stack}`);
    stopAll('failed', `codeflower met an unexpected error: ${error.stack}`);
  });
  if (process.platform === 'darwin') void keepAwake();
  return runner;
}
