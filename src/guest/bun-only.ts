import { readFileSync } from 'node:fs';
import type { ProcessRequest } from '../schema/channel.ts';

interface Ffi {
  dlopen(
    library: string,
    symbols: Record<string, { args: string[]; returns: string }>,
  ): { symbols: Record<'prctl' | 'waitpid', (...values: (number | null)[]) => number> };
}

let symbols: ReturnType<Ffi['dlopen']>['symbols'] | undefined;

function libc(): NonNullable<typeof symbols> {
  const path = (): string => /\/\S*ld-musl-\S+/.exec(readFileSync('/proc/self/maps', 'utf8'))?.[0] ?? 'libc.so.6';
  symbols ??= (require('bun:ffi') as Ffi).dlopen(path(), {
    prctl: { args: ['i32', 'u64'], returns: 'i32' },
    waitpid: { args: ['i32', 'ptr', 'i32'], returns: 'i32' },
  }).symbols;
  return symbols;
}

const PR_SET_DUMPABLE = 4;
const WNOHANG = 1;

/** Otherwise the agent, which has our uid, could write into the channel through /proc/1/fd. */
export function hideFromOtherProcesses(): void {
  libc().prctl(PR_SET_DUMPABLE, 0);
}

export function reap(pid: number): void {
  libc().waitpid(pid, null, WNOHANG);
}

interface Sqlite {
  Database: new (
    path: string,
    options: { readonly: boolean },
  ) => { query(sql: string): { values(...parameters: string[]): unknown[][] | null }; close(): void };
}

/** The first value of the first row. */
export function querySqlite(path: string, query: string, ...parameters: string[]): unknown {
  const database = new (require('bun:sqlite') as Sqlite).Database(path, { readonly: true });
  try {
    return database.query(query).values(...parameters)?.[0]?.[0];
  } finally {
    database.close();
  }
}

export interface Child {
  pid: number;
  stdin: { write(chunk: Uint8Array): unknown; flush(): unknown; end(): unknown };
  stdout: AsyncIterable<Uint8Array>;
  stderr: AsyncIterable<Uint8Array>;
  exited: Promise<unknown>;
  exitCode: number | null;
  signalCode: string | null;
}

declare const Bun: { spawn(command: string[], options: object): Child };

/** In a session of its own. Loading node:child_process would hold the agent back by 10 ms. */
export function spawnChild({ command, directory, environment }: ProcessRequest): Child {
  return Bun.spawn(command, { cwd: directory, env: environment, detached: true, stdio: ['pipe', 'pipe', 'pipe'] });
}
