import { UserError } from '../../text/user-error.ts';
import type { Image, Platform } from '../engine.ts';

export type ImageTraits = Pick<Image, 'platform' | 'shell'>;

const loaders = {
  x64: { glibc: '/lib64/ld-linux-x86-64.so.2', musl: '/lib/ld-musl-x86_64.so.1' },
  arm64: { glibc: '/lib/ld-linux-aarch64.so.1', musl: '/lib/ld-musl-aarch64.so.1' },
};
const cpus: Record<string, Platform['cpu']> = { x86_64: 'x64', aarch64: 'arm64', arm64: 'arm64' };
const alpineMark = '/etc/alpine-release';
const bash = '/bin/bash';

/** `machine` is what `uname -m` prints, and `has` is asked about `telltaleFiles`. */
export function traitsOf(name: string, machine: string, has: (file: string) => boolean): ImageTraits {
  const cpu = cpus[machine];
  if (!cpu) throw new UserError(`${name} is for the CPU "${machine}". The agents run only on x86_64 and aarch64.`);
  // Alpine's gcompat puts a shim where glibc's loader would be.
  const libc = has(loaders[cpu].glibc) && !has(alpineMark) ? 'glibc' : 'musl';
  if (!has(loaders[cpu][libc])) {
    throw new UserError(`${name} has neither glibc nor musl in the usual place. Use an image of a Linux distribution.`);
  }
  return { platform: { cpu, libc }, shell: has(bash) ? bash : '/bin/sh' };
}

export const telltaleFiles: string[] = [...Object.values(loaders).flatMap(Object.values), alpineMark, bash];
