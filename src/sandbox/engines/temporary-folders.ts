import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Mount, SandboxSpec } from '../engine.ts';

export const temporaryTargets = ['/tmp', '/var/tmp'];

/** /tmp and /var/tmp on the host's disk, for the engines that have no volumes. */
export function temporaryFolders(spec: SandboxSpec): Mount[] {
  return temporaryTargets.map((target) => {
    const source = join(spec.scratchDirectory, target);
    mkdirSync(source, { recursive: true });
    return { source, target, writable: true };
  });
}
