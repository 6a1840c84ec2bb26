import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Mount, SandboxSpec } from '../engine.ts';

export interface User {
  uid: number;
  gid: number;
  /** Supplementary groups. */
  groups: number[];
}

/** /etc/passwd and /etc/group, which give the user a name and a home, and tell nothing of the host's accounts. */
export function userFiles(spec: SandboxSpec, { uid, gid, groups }: User): Mount[] {
  const name = uid === 0 ? 'root' : 'agent';
  const users = new Map([
    [0, 'root:x:0:0::/root:/bin/sh'],
    [65534, 'nobody:x:65534:65534::/:/bin/false'],
    [uid, `${name}:x:${uid}:${gid}:${name}:/home/agent:${spec.image.shell}`],
  ]);
  const groupNames = new Map([
    ...groups.map((group): [number, string] => [group, `group${group}`]),
    [gid, 'agent'],
    [0, 'root'],
    [65534, 'nogroup'],
  ]);
  const files = { passwd: [...users.values()], group: [...groupNames].map(([id, group]) => `${group}:x:${id}:`) };
  return Object.entries(files).map(([file, lines]) => {
    const source = join(spec.scratchDirectory, file);
    writeFileSync(source, `${lines.join('\n')}\n`);
    return { source, target: `/etc/${file}`, writable: false };
  });
}

export function callingUser(): User {
  const gid = process.getgid?.() ?? 0;
  return { uid: process.getuid?.() ?? 0, gid, groups: process.getgroups?.().filter((group) => group !== gid) ?? [] };
}
