import { join, relative } from 'node:path';
import { text } from 'node:stream/consumers';
import { look } from '../../paths/look.ts';
import { otherNamesOf } from '../../paths/spelling.ts';
import { UserError } from '../../text/user-error.ts';
import type { Channel } from '../channel.ts';
import type { Mount } from '../engine.ts';
import { type Arrangement, extraMountLimit, mountAround, parentsFirst } from './mounts.ts';

/** Characters from outside ASCII that some disks take for these: the dotless and the dotted i, Kelvin's sign, the long s. */
const kindred: Record<string, string> = { i: '\u0131\u0130', k: '\u212a', s: '\u017f' };
/** Single characters that some disks take for two. */
const ligatures = { ss: '\u00df', ff: '\ufb00', fi: '\ufb01', fl: '\ufb02', st: '\ufb06' };

/**
 * Where a disk ignores case, repeats each guard on every spelling of its path: `.git` has eight.
 * If that cannot be done for all, it is done for none, and the sandbox is asked whether the guards suffice as they are.
 */
export function withEverySpelling({ given, arranged }: Arrangement): Mount[] {
  const repeated: Mount[] = [];
  for (const guard of arranged.filter((mount) => !given.includes(mount))) {
    const outer = mountAround(guard.target, given);
    if (!outer) continue;
    let [folder, targets] = [outer.source, [outer.target]];
    for (const name of relative(outer.target, guard.target).split('/')) {
      const spellings = spellingsOf(folder, name);
      if (!spellings || repeated.length + targets.length * spellings.length - 1 > extraMountLimit) return arranged;
      targets = targets.flatMap((target) => spellings.map((spelling) => join(target, spelling)));
      folder = join(folder, name);
    }
    repeated.push(...targets.filter((target) => target !== guard.target).map((target) => ({ ...guard, target })));
  }
  return parentsFirst([...arranged, ...repeated]);
}

/** All the names by which `folder` finds `name`, or undefined if they are too many or cannot be listed. */
function spellingsOf(folder: string, name: string): string[] | undefined {
  if (otherNamesOf(folder, name).length === 0) return [name];
  const isFound = (spelling: string): boolean => look(join(folder, spelling)) !== undefined;
  if (/[^ -~]/.test(name) || signsOfMoreNames(name).some(isFound)) return undefined;
  let spellings = [''];
  for (const [index, character] of [...name].entries()) {
    const lower = character.toLowerCase();
    const forms = [...new Set([lower, character.toUpperCase(), ...(kindred[lower] ?? '')])].filter((form) =>
      isFound(name.slice(0, index) + form + name.slice(index + 1)),
    );
    spellings = spellings.flatMap((start) => forms.map((form) => start + form));
    if (spellings.length > extraMountLimit) return undefined;
  }
  return spellings;
}

/** HFS+ skips invisible characters. Windows' disks drop a final dot, and give a long name a short one too. */
function signsOfMoreNames(name: string): string[] {
  const lower = name.toLowerCase();
  const joined = Object.entries(ligatures).map(([pair, ligature]) => lower.replace(pair, ligature));
  const short = lower.replace(/^\.*([^.]{1,6})[^.]*(\..{1,3})?.*/, '$1~1$2');
  return [`${name}\u200c`, `${name}.`, short, ...joined].filter((spelling) => spelling !== lower);
}

/** A second way to a guarded path, on a disk that ignores case or the form of accents. */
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
  const outer = mountAround(target, given);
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
