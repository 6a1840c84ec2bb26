import { readdirSync, readFileSync } from 'node:fs';

export interface ProcessEntry {
  pid: number;
  parent: number;
  session: number;
  isZombie: boolean;
  /** Its own, and that of the children it has waited for. */
  cpuTicks: number;
  startTick: number;
}

export function processTable(): ProcessEntry[] {
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? entryOf(Number(name)) : []));
}

function entryOf(pid: number): ProcessEntry[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    // Numbered as in proc(5).
    const field = (number: number): number => Number(fields[number - 3]);
    const cpuTicks = field(14) + field(15) + field(16) + field(17);
    return [{ pid, parent: field(4), session: field(6), isZombie: fields[0] === 'Z', cpuTicks, startTick: field(22) }];
  } catch {
    // It ended while we looked.
    return [];
  }
}
