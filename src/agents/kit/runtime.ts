import type { KitPackage } from '../agent.ts';

/** Runs the guest. The host's Node may be built for another system than the image. */
export const runtime: KitPackage = {
  version: '1.5.0',
  locate: ({ cpu, libc }, version) => [
    `@oven/bun-linux-${cpu === 'x64' ? cpu : 'aarch64'}${libc === 'musl' ? '-musl' : ''}`,
    version,
  ],
};
