import { printError } from '../../terminal/output.ts';

/** caffeinate ends by itself when this process does. */
export async function keepAwake(): Promise<void> {
  const { spawn } = await import('node:child_process');
  spawn('caffeinate', ['-i', '-s', '-w', String(process.pid)], { stdio: 'ignore', detached: true })
    .on('error', () => printError('caffeinate did not start, so this Mac may sleep during the task.'))
    .unref();
}
