import type { SandboxSpec } from '../engine.ts';

export interface Enforceable {
  cpus: boolean;
  memory: boolean;
}

/** One line, if a limit was asked for that `engine` cannot enforce. */
export function limitNotices(engine: string, spec: SandboxSpec, can: Enforceable): string[] {
  const flags = [spec.cpus && !can.cpus && '--cpus', spec.memoryBytes && !can.memory && '--memory'].filter(Boolean);
  if (flags.length === 0) return [];
  return [`${engine} cannot enforce ${flags.join(' or ')} here: the agent is only asked to keep to it.`];
}
