import { existsSync } from 'node:fs';
import type { Isolation } from '../schema/spec.ts';
import { UserError } from '../schema/user-error.ts';
import type { Config } from './config.ts';
import type { TaskFlags } from './task-flags.ts';
import { userPath } from './user-path.ts';

/** Undefined for a task with an open network. */
export function planIsolation(
  { isolateNetwork, allowlist, allow }: TaskFlags,
  config: Config,
  project: string,
): Isolation | undefined {
  if (!(isolateNetwork || allowlist || allow || config.isolate_network)) return undefined;
  if (allowlist && !existsSync(userPath(allowlist))) {
    throw new UserError(`--allowlist ${userPath(allowlist)} does not exist. Make it, with one host a line.`);
  }
  return { allowlist: allowlist ? userPath(allowlist) : defaultAllowlist(project), allow: allow ?? [] };
}

export function defaultAllowlist(project: string): string {
  return `${project}.allowed-hosts.txt`;
}

/** The flag that would change a continued task's network, if there is one. */
export function networkChange(
  { isolateNetwork, allowlist, allow = [] }: TaskFlags,
  isolation: Isolation | undefined,
): string | undefined {
  if (isolateNetwork && !isolation) return '--isolate-network';
  if (allowlist && userPath(allowlist) !== isolation?.allowlist) return '--allowlist';
  return allow.some((host) => !isolation?.allow.includes(host)) ? '--allow' : undefined;
}
