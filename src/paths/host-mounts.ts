import { readFileSync } from 'node:fs';
import { brieflyRemembered } from './briefly-remembered.ts';

export interface HostMount {
  device: string;
  /** The folder of the device's file system that is shown. For a bind mount it is not the top. */
  root: string;
  point: string;
}

/** macOS shows its data volume twice, and realpath leaves either path as it is. */
const firmlinks = ['/', '/System/Volumes/Data'].map((point) => ({ device: 'data', root: '/', point }));

export function hostMounts(): HostMount[] {
  if (process.platform === 'linux') return mountsIn('/proc/self/mountinfo');
  return process.platform === 'darwin' ? firmlinks : [];
}

const mountsIn = brieflyRemembered((file): HostMount[] =>
  readFileSync(file, 'utf8')
    .split('\n')
    .flatMap((line) => {
      const [, , device, root, point] = line.split(' ', 5).map(decode);
      return device && root && point ? { device, root, point } : [];
    }),
);

function decode(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}
