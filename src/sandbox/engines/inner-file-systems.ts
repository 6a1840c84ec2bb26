import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { hostMounts } from '../../paths/host-mounts.ts';
import { isInside } from '../../paths/is-inside.ts';
import type { Mount } from '../engine.ts';

/**
 * Adds a read-only mount for each file system that the host has mounted below a read-only folder.
 * Docker, Podman and Apptainer bring those along, but leave them writable.
 */
export function withInnerFileSystems(mounts: Mount[]): Mount[] {
  const points = process.platform === 'linux' ? hostMounts().map(({ point }) => point) : [];
  const showing = (path: string): Mount | undefined => mounts.findLast(({ target }) => isInside(path, target));
  const inner = mounts
    .filter(({ writable }) => !writable)
    .flatMap((outer) =>
      points
        .filter((source) => source !== outer.source && isInside(source, outer.source))
        .map((source) => ({ source, target: join(outer.target, relative(outer.source, source)), writable: false }))
        // What lies under another mount must stay out of sight.
        .filter(({ source, target }) => showing(target) === outer && existsSync(source)),
    );
  return [...mounts, ...inner];
}
