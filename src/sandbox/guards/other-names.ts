import { join, relative } from 'node:path';
import { text } from 'node:stream/consumers';
import { otherNamesOf } from '../../paths/spelling.ts';
import { UserError } from '../../text/user-error.ts';
import type { Channel } from '../channel.ts';
import type { Mount } from '../engine.ts';
import { type Arrangement, holderOf } from './mounts.ts';

/** A second way to a covered path, on a disk that ignores letter case or the form of accents. */
interface Detour {
  /** In the sandbox: the guard, and the same path with one name spelled otherwise. */
  target: string;
  otherTarget: string;
  /** On the host. */
  path: string;
  otherName: string;
}

/** Takes pairs of paths, and prints the number of the first whose second path misses the mount. */
const script = `number=0
while [ $# -gt 0 ]; do
  if [ -e "$2" ] && { ! [ "$1" -ef "$2" ] || { [ -w "$2" ] && ! [ -w "$1" ]; }; }; then echo $number; exit; fi
  number=$((number + 1)); shift 2
done
echo none`;

/**
 * A guard is mounted on a name. The kernel's own file systems apply it to every spelling of that name, but FUSE and others
 * let `.SSH` pass under a guard on `.ssh`. Only the sandbox can tell which, so it is asked before anything else runs there.
 */
export async function refuseDetours(channel: Channel, { given, arranged }: Arrangement): Promise<void> {
  const guards = arranged.filter((mount) => !given.includes(mount));
  const detours = guards
    .toSorted((a, b) => Number(a.writable) - Number(b.writable))
    .flatMap(({ target }) => detoursTo(target, given));
  if (detours.length === 0) return;
  const command = [
    '/bin/sh',
    '-c',
    script,
    'sh',
    ...detours.flatMap(({ target, otherTarget }) => [target, otherTarget]),
  ];
  const { stream } = channel.spawn({ command, directory: '/', environment: {} });
  const answer = (await text(stream.end())).trim();
  if (answer === 'none') return;
  const { path, otherName } = detours[Number(answer)] ?? (detours[0] as Detour);
  throw new UserError(
    `The agent could reach ${path} by the name ${otherName}, because its disk takes both for one name. It must stay ` +
      'hidden or read-only. Name folders that do not contain it, or copy them to another disk. For a repository, use --clone.',
  );
}

function detoursTo(target: string, given: Mount[]): Detour[] {
  const outer = holderOf(target, given);
  if (!outer) return [];
  const names = relative(outer.target, target).split('/');
  return names.flatMap((name, index) =>
    otherNamesOf(join(outer.source, ...names.slice(0, index)), name).map((otherName) => ({
      target,
      otherTarget: join(outer.target, ...names.with(index, otherName)),
      path: join(outer.source, ...names),
      otherName,
    })),
  );
}
