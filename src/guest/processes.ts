import { spawn } from 'node:child_process';
import type { ServerHttp2Stream } from 'node:http2';
import { PassThrough } from 'node:stream';
import type { NumberedProcess, ProcessExit } from '../schema/channel.ts';
import { keepTail } from '../schema/text-tail.ts';
import { reap } from './bun-only.ts';
import { noteAgent } from './commands.ts';
import { processTable } from './process-table.ts';

interface Started {
  id: number;
  input: PassThrough;
  output: PassThrough;
  exited: Promise<ProcessExit>;
}

/** The first process, which may have been started before its stream came. */
let early: Started | undefined;
const streams = new Map<number, ServerHttp2Stream>();
const ownChildren = new Set<number | undefined>();
let agent: { pid: number; exited: Promise<ProcessExit> } | undefined;

export function offerStdio(id: number, stream: ServerHttp2Stream): void {
  streams.set(id, stream);
}

export async function runProcess(request: NumberedProcess): Promise<ProcessExit> {
  const stream = streams.get(request.id);
  if (!stream) throw new Error(`process ${request.id} has no stream`);
  streams.delete(request.id);
  stream.respond({ ':status': 200 });
  const { input, output, exited } = early?.id === request.id ? early : startProcess(request);
  stream.pipe(input);
  output.pipe(stream);
  return exited;
}

export function startProcess(request: NumberedProcess): Started {
  const [program = '', ...words] = request.command;
  const child = spawn(program, words, { cwd: request.directory, env: request.environment, detached: true });
  const [input, output] = [new PassThrough(), new PassThrough()];
  ownChildren.add(child.pid);
  const exited = new Promise<ProcessExit>((resolve) => {
    child.on('error', (error) => resolve({ code: 127, signal: null, stderr: `${program}: ${error.message}` }));
    if (child.pid === undefined) return;
    const stderr = keepTail(child.stderr);
    child.on('exit', (code, signal) => {
      ownChildren.delete(child.pid);
      const settle = (): void => resolve({ code, signal, stderr: stderr() });
      child.on('close', settle);
      // A background child may hold the pipes open for ever.
      setTimeout(settle, 200);
    });
    input.pipe(child.stdin.on('error', () => undefined));
    child.stdout.pipe(output, { end: false });
  });
  if (request.isAgent && child.pid) {
    agent = { pid: child.pid, exited };
    noteAgent(child.pid);
  }
  void exited.then(() => {
    child.stdout?.unpipe(output).resume();
    output.end();
  });
  const started = { id: request.id, input, output, exited };
  early ??= started;
  return started;
}

/** With its helpers, but not the commands that it started. */
export async function killAgent(): Promise<void> {
  for (const { pid, session } of processTable()) if (session === agent?.pid) signal(pid, 'SIGKILL');
  await agent?.exited;
}

export function signal(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch {
    // Nothing was left to signal.
  }
}

/** PID 1 inherits every orphan. The runtime collects only the children that it started. */
export function reapOrphans(): void {
  for (const { pid, parent, isZombie } of processTable()) {
    if (isZombie && parent === 1 && !ownChildren.has(pid)) reap(pid);
  }
}
