import { readFileSync } from 'node:fs';

/**
 * Text that tells a living process from any other that had or will have its pid, also after a reboot.
 * Undefined for a process that has ended, and where the system does not say.
 */
export function birthOf(pid: number): string | undefined {
  try {
    const { state, birth } = process.platform === 'linux' ? askProc(pid) : askPs(pid);
    // A process that has ended keeps its pid until its parent collects it.
    return state && !/^[ZX]/.test(state) ? birth : undefined;
  } catch {
    return undefined;
  }
}

interface Facts {
  state: string | undefined;
  birth: string;
}

function askProc(pid: number): Facts {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  // The program's name comes before these fields, and may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, ticksSinceBoot] = [fields[0], fields[19]];
  return { state, birth: `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${ticksSinceBoot}` };
}

function askPs(pid: number): Facts {
  const { execFileSync } = process.getBuiltinModule('node:child_process');
  // A laptop can wake in another time zone.
  const options = { encoding: 'utf8', env: { TZ: 'UTC', LC_ALL: 'C' } } as const;
  const line = execFileSync('/bin/ps', ['-o', 'state=', '-o', 'lstart=', '-p', String(pid)], options);
  const [state, ...start] = line.trim().split(/\s+/);
  return { state, birth: start.join(' ') };
}
