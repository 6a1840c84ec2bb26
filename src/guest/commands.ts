import { readFileSync, readlinkSync } from 'node:fs';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import { type ProcessEntry, processTable } from './process-table.ts';
import type { Commands } from './protocol/channel.ts';

const agentSessions = new Set<number>();
/** What --setup left running, as "pid:start". */
let earlier: Set<string> | undefined;

export function noteAgent(pid: number): void {
  agentSessions.add(pid);
  earlier ??= new Set(
    processTable().flatMap((entry) => (entry.pid === 1 || entry.session === pid ? [] : identity(entry))),
  );
}

/** The agents give each command a session of its own, and keep their helpers, such as MCP servers, in theirs. */
export function measureCommands(): Commands {
  const table = new Map(processTable().map((entry) => [entry.pid, entry]));
  const isFromSetup = (entry: ProcessEntry | undefined): boolean =>
    entry !== undefined && (earlier?.has(identity(entry)) || isFromSetup(table.get(entry.parent)));
  const commands = [...table.values()].filter(
    (entry) =>
      entry.pid !== 1 &&
      !entry.isZombie &&
      !agentSessions.has(entry.session) &&
      !isFromSetup(entry) &&
      !isAgentPart(entry),
  );
  const sum = (measure: (entry: ProcessEntry) => number): number =>
    commands.reduce((total, entry) => total + measure(entry), 0);
  const lines = commands.slice(0, 10).map(describe);
  return { count: commands.length, lines, cpuTicks: sum(({ cpuTicks }) => cpuTicks), ioBytes: sum(ioBytes) };
}

function describe({ pid }: ProcessEntry): string {
  const words = unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
  return `${pid} ${words.replaceAll('\0', ' ').replace(/\s+/g, ' ').trim().slice(0, 200)}`;
}

function identity({ pid, startTick }: ProcessEntry): string {
  return `${pid}:${startTick}`;
}

function isAgentPart({ pid }: ProcessEntry): boolean {
  return unlessGone(() => readlinkSync(`/proc/${pid}/exe`)).startsWith(`${sandboxPaths.agent}/`);
}

function ioBytes({ pid }: ProcessEntry): number {
  const counts = unlessGone(() => readFileSync(`/proc/${pid}/io`, 'utf8')).matchAll(/^[rw]char: (\d+)/gm);
  return [...counts].reduce((total, [, bytes]) => total + Number(bytes), 0);
}

function unlessGone(read: () => string): string {
  try {
    return read();
  } catch {
    return '';
  }
}
