import { readFileSync } from 'node:fs';
import type { ProcessRequest, TerminalSize } from './protocol/channel.ts';

const libc = libcFunctions({ prctl: ['i32', 'u64'], waitpid: ['i32', 'ptr', 'i32'] });

const PR_SET_DUMPABLE = 4;
const WNOHANG = 1;

/** Without this the agent, which has our uid, could write into the channel through /proc/1/fd. */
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
  stderr: AsyncIterable<Uint8Array> | Uint8Array[];
  exited: Promise<unknown>;
  exitCode: number | null;
  signalCode: string | null;
}

declare const Bun: { spawn(command: string[], options: object): Child & { terminal: Terminal } };

/** Starts it in a session of its own. Bun's own call is used because node:child_process has no terminals. */
export function spawnChild({ command, directory, environment, terminal }: ProcessRequest): Child {
  const options = { cwd: directory, env: environment };
  if (terminal) return spawnInTerminal(command, options, terminal);
  return Bun.spawn(command, { ...options, detached: true, stdio: ['pipe', 'pipe', 'pipe'] });
}

interface Terminal {
  write(chunk: Uint8Array): unknown;
  resize(columns: number, rows: number): void;
}

/** Bun cannot slow a terminal's program down, so a flood that the host does not keep up with is cut. */
const terminalBacklogBytes = 4 << 20;
let openTerminal: Terminal | undefined;

export function resizeTerminal({ columns, rows }: TerminalSize): void {
  openTerminal?.resize(columns, rows);
}

function spawnInTerminal(command: string[], options: object, { columns, rows }: TerminalSize): Child {
  const stdout = new (require('node:stream') as typeof import('node:stream')).PassThrough();
  const data = (_: Terminal, chunk: Uint8Array): unknown =>
    stdout.writableLength < terminalBacklogBytes && stdout.write(Buffer.from(chunk));
  const child = Bun.spawn(command, { ...options, terminal: { cols: columns, rows, data } });
  openTerminal = child.terminal;
  const nothing = (): void => undefined;
  const stdin = { write: (chunk: Uint8Array) => child.terminal.write(chunk), flush: nothing, end: nothing };
  const joined: Child = {
    pid: child.pid,
    stdin,
    stdout,
    stderr: [],
    exitCode: null,
    signalCode: null,
    exited: child.exited.then(() => Object.assign(joined, { exitCode: child.exitCode, signalCode: child.signalCode })),
  };
  return joined;
}

type Argument = number | Uint8Array | Int32Array | null;

interface Ffi {
  dlopen<Name extends string>(
    library: string,
    symbols: Record<Name, { args: string[]; returns: string }>,
  ): { symbols: Record<Name, (...values: Argument[]) => number> };
  ptr(memory: Uint8Array): number;
}

function ffi(): Ffi {
  return require('bun:ffi') as Ffi;
}

/** Functions of the C library that return an int, by their arguments' types. They are bound when first used. */
export function libcFunctions<Name extends string>(
  signatures: Record<Name, string[]>,
): () => Record<Name, (...values: Argument[]) => number> {
  let symbols: Record<Name, (...values: Argument[]) => number> | undefined;
  return () => {
    symbols ??= ffi().dlopen(
      /\/\S*ld-musl-\S+/.exec(readFileSync('/proc/self/maps', 'utf8'))?.[0] ?? 'libc.so.6',
      Object.fromEntries(Object.entries<string[]>(signatures).map(([name, args]) => [name, { args, returns: 'i32' }])),
    ).symbols as NonNullable<typeof symbols>;
    return symbols;
  };
}

export function addressOf(memory: Uint8Array): bigint {
  return BigInt(ffi().ptr(memory));
}
