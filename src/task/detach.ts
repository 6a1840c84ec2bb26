import { fork } from 'node:child_process';
import { closeSync, existsSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import type { Config } from '../config/config.ts';
import { packageRoot } from '../paths/package-root.ts';
import type { TaskRequest } from '../request/request.ts';
import { UserError } from '../text/user-error.ts';

interface Launch {
  /** What an error calls it. */
  name: string;
  /** What follows `codeflower`. */
  words: string[];
  config?: Config;
  /** The file that gets its standard error. */
  log?: string;
  directory?: string;
  /** Sent to the process, for what must not be on a command line. */
  message?: object;
  /** Asked until it is true, unless the process replies first. */
  hasBegun?(): boolean;
}

/** What the hidden command `detached` is sent. */
export interface DetachedRequest {
  text: string | undefined;
  flags: TaskRequest;
}

const startedSchema = z.object({ id: z.string(), directory: z.string(), pid: z.int() });
const replySchema = z.union([startedSchema, z.object({ problem: z.string(), exitCode: z.int() })]);
export type DetachedReply = z.infer<typeof replySchema>;

/** Runs `codeflower` in a process that outlives this one. Settles once that has begun, with its reply if it sent one. */
export async function startDetached(launch: Launch): Promise<unknown> {
  const { name, words, config, log, directory, message, hasBegun } = launch;
  const configFlags = config && existsSync(config.directory) ? ['--config', config.directory] : [];
  const descriptor = openSync(log ?? '/dev/null', 'a');
  const logStart = fstatSync(descriptor).size;
  const child = fork(join(packageRoot, 'dist', 'codeflower.cjs'), [...words, ...configFlags], {
    cwd: directory,
    detached: true,
    stdio: ['ignore', 'ignore', descriptor, 'ipc'],
    serialization: 'advanced',
  });
  closeSync(descriptor);
  let reply: unknown;
  let isGone = false;
  child.on('message', (value) => {
    reply = value;
  });
  for (const event of ['close', 'error'])
    child.on(event, () => {
      isGone = true;
    });
  if (message) child.send(message);
  try {
    while (reply === undefined && !hasBegun?.()) {
      if (isGone) {
        const said = log ? readFileSync(log).subarray(logStart).toString() : 'Run it without --detach to see why.';
        throw new UserError(`${name} did not start. ${said.trim().slice(-1_000)}`);
      }
      await sleep(10);
    }
    return reply;
  } finally {
    if (child.connected) child.disconnect();
    child.unref();
  }
}

/** Starts or continues a task in the background. The other process plans it, so that the lease is its own from the start. */
export async function detachTask(message: DetachedRequest): Promise<z.infer<typeof startedSchema>> {
  const reply = replySchema.parse(await startDetached({ name: 'The task', words: ['detached'], message }));
  if ('problem' in reply) throw new UserError(reply.problem, reply.exitCode);
  return reply;
}
