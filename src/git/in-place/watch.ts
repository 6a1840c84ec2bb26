import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { packageRoot } from '../../paths/package-root.ts';
import { storedFormat, type TaskSpec } from '../../schema/spec.ts';
import { requireRecord, writeRecord } from '../../store/record.ts';
import { type CodeTask, noteDisarming } from '../code-task.ts';
import { type Disarming, disarm, type Findings, findMarks, type Search } from '../disarm.ts';
import { rawPath } from '../raw-path.ts';

const paths = z.array(z.string());
/** Stored while an agent may have left a repository that nobody has been told of. */
const watchSchema = z.object({
  format: z.literal(storedFormat),
  search: z.object({ roots: paths, skipped: paths }),
  known: z.object({ marks: paths, unsearched: paths }),
  disarmed: paths,
  /** A repository that appears after this is the user's. */
  isOver: z.boolean(),
});
type Watch = z.infer<typeof watchSchema>;

/** A sandbox outlives a killed supervisor by a moment. */
const pausesMs = [0, 500, 2_500];

/** Returns the call that disarms the new repositories. If this process is killed first, another does it. */
export function startWatch(directory: string, search: Search, known: Findings): () => Promise<Disarming> {
  const file = join(directory, `watch-${randomUUID()}.json`);
  writeWatch(file, { format: storedFormat, search, known, disarmed: [], isOver: false });
  const command = [process.execPath, join(packageRoot, 'dist', 'disarm.cjs'), file];
  // The shell's input ends when this process does. It costs far less to keep waiting than Node.
  const watcher = spawn('/bin/sh', ['-c', 'read -r _; exec "$@"', 'sh', ...command], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
    cwd: '/',
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
  });
  watcher.on('error', () => undefined).unref();
  return async () => {
    const result = await disarm(search, known);
    if (result.failed.length === 0) rmSync(file, { force: true });
    watcher.kill();
    return result;
  };
}

/** Finishes the watches of attempts that were killed. */
export async function endLeftWatches(directory: string): Promise<Disarming> {
  const all: Disarming = { disarmed: [], failed: [] };
  for (const name of readdirSync(directory).filter((entry) => entry.startsWith('watch-'))) {
    const { search, known, disarmed, isOver } = readWatch(join(directory, name));
    const now = isOver ? { disarmed: [], failed: [] } : await disarm(search, known);
    all.disarmed.push(...disarmed, ...now.disarmed);
    all.failed.push(...now.failed);
    if (now.failed.length === 0) rmSync(join(directory, name));
  }
  return all;
}

/** The file is gone once another attempt has taken over. */
export async function disarmAfterKill(file: string): Promise<void> {
  for (const pause of pausesMs) {
    await sleep(pause);
    if (!existsSync(file)) return;
    const watch = readWatch(file);
    const { disarmed, failed } = await disarm(watch.search, watch.known);
    const isOver = pause === pausesMs.at(-1) && failed.length === 0;
    if (existsSync(file)) writeWatch(file, { ...watch, disarmed: [...watch.disarmed, ...disarmed], isOver });
  }
}

function readWatch(file: string): Watch {
  return requireRecord(file, watchSchema, 'remove it');
}

function writeWatch(file: string, watch: Watch): void {
  writeRecord(file, watch);
}

/** The repositories that the user has put among a task's results since its last attempt. */
export function usersRepositories(spec: TaskSpec): Promise<Findings> {
  return findMarks(searchOf(spec));
}

/** Returns the problem, if any may be armed still. */
export async function disarmOutputs(
  owner: CodeTask,
  known: Findings = { marks: [], unsearched: [] },
): Promise<string[]> {
  return noteDisarming(owner, await disarm(searchOf(owner.spec), known));
}

/** Only folders that were empty: another may be large, or shared with people and tasks that use git in it. */
function searchOf({ folders }: TaskSpec): Search {
  const sources = (wasEmpty: boolean): string[] =>
    folders.filter((folder) => Boolean(folder.wasEmpty) === wasEmpty).map(({ source }) => rawPath(source));
  return { roots: sources(true), skipped: sources(false) };
}
