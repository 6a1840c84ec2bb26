import { spawn } from 'node:child_process';
import type { ServerHttp2Stream } from 'node:http2';
import type { ProcessExit, ProcessRequest } from '../schema/channel.ts';
import { keepTail } from '../schema/text-tail.ts';
import { reap } from './bun-only.ts';
import { noteAgent } from './commands.ts';
import { processTable } from './process-table.ts';

const requests = new Map<number, ProcessRequest>();
const exits = new Map<number, Promise<ProcessExit>>();
/** The pids of the processes that we started and that still run. */
const running = new Map<number, number | undefined>();
let agent: { id: number; pid: number } | undefined;

/** A request is too large for a header, so it comes ahead of the stream that carries the process's input and output. */
export function announceProcess(id: number, request: ProcessRequest): void {
  requests.set(id, request);
}

export function startProcess(id: number, stream: ServerHttp2Stream): void {
  const request = requests.get(id);
  if (!request) throw new Error(`process ${id} was not announced`);
  requests.delete(id);
  const [program = '', ...words] = request.command;
  const child = spawn(program, words, { cwd: request.directory, env: request.environment, detached: true });
  running.set(id, child.pid);
  if (request.isAgent && child.pid) {
    agent = { id, pid: child.pid };
    noteAgent(child.pid);
  }
  exits.set(
    id,
    new Promise((resolve) => {
      child.on('error', (error) => resolve({ code: 127, signal: null, stderr: `${program}: ${error.message}` }));
      if (child.pid === undefined) return;
      const stderr = keepTail(child.stderr);
      child.on('exit', (code, signal) => {
        running.delete(id);
        // A background child may hold the pipes open for ever.
        const settle = (): void => resolve({ code, signal, stderr: stderr() });
        child.on('close', settle);
        setTimeout(settle, 200);
      });
      stream.pipe(child.stdin.on('error', () => undefined));
      child.stdout.pipe(stream, { end: false });
    }),
  );
  stream.respond({ ':status': 200 });
  void exits.get(id)?.then(() => {
    child.stdout?.unpipe(stream).resume();
    stream.end();
  });
}

export function waitForProcess(id: number): Promise<ProcessExit> | undefined {
  return exits.get(id);
}

/** With its helpers, but not the commands that it started. */
export async function killAgent(): Promise<void> {
  for (const { pid, session } of processTable()) if (session === agent?.pid) signal(pid, 'SIGKILL');
  if (agent) await exits.get(agent.id);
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
    if (isZombie && parent === 1 && ![...running.values()].includes(pid)) reap(pid);
  }
}
