import { existsSync } from 'node:fs';
import type { Config } from '../config/config.ts';
import { userPath } from '../paths/user-path.ts';
import type { Isolation, Settings } from '../schema/spec.ts';
import { UserError } from '../text/user-error.ts';
import type { TaskRequest } from './request.ts';

/** Undefined for a task that is not isolated. */
export function planIsolation(flags: TaskRequest, config: Config, project: string): Isolation | undefined {
  const { network, allowlist, allow } = flags;
  const cause = isolatingFlag(flags) ?? (isAlwaysIsolated(config) ? config.file : undefined);
  if (!cause) return undefined;
  if (network && network !== 'isolated')
    throw new UserError(`--network ${network} cannot hold, because ${cause} isolates the network. Keep one of them.`);
  if (allowlist && !existsSync(userPath(allowlist))) {
    throw new UserError(`--allowlist ${userPath(allowlist)} does not exist. Make it, with one host a line.`);
  }
  return { allowlist: allowlist ? userPath(allowlist) : defaultAllowlist(project), allow: allow ?? [] };
}

export function isolatingFlag({ network, isolateNetwork, allowlist, allow }: TaskRequest): string | undefined {
  if (network === 'isolated') return '--network';
  if (isolateNetwork) return '--isolate-network';
  if (allowlist) return '--allowlist';
  return allow && '--allow';
}

/** No flag and no plan undoes this. */
export function isAlwaysIsolated(config: Config): boolean {
  return config.network === 'isolated' || config.isolate_network === true;
}

export function wantsHostNetwork(flags: TaskRequest, config: Config, last: Settings | undefined): boolean {
  if (isolatingFlag(flags)) return false;
  if (flags.network) return flags.network === 'host';
  return last ? last.hasHostNetwork === true : config.network === 'host' && !isAlwaysIsolated(config);
}

export function defaultAllowlist(project: string): string {
  return `${project}.allowed-hosts.txt`;
}

/** The flag that would change a continued task's network, if there is one. */
export function networkChange(
  { network, isolateNetwork, allowlist, allow = [] }: TaskRequest,
  isolation: Isolation | undefined,
): string | undefined {
  if (network && (network === 'isolated') !== (isolation !== undefined)) return '--network';
  if (isolateNetwork && !isolation) return '--isolate-network';
  if (allowlist && userPath(allowlist) !== isolation?.allowlist) return '--allowlist';
  return allow.some((host) => !isolation?.allow.includes(host)) ? '--allow' : undefined;
}
