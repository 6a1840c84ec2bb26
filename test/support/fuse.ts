import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Account, enginesFolder, folderFor, root, user } from './engines.ts';

/** The mode of /dev/fuse, and the version of libfuse that Apptainer gets. */
const machines = { closed: ['600', '3.17.4'], hanging: ['666', '3.18.2'], working: ['666', '3.17.4'] };
export type Fuse = keyof typeof machines;

const setUp = `mount -t tmpfs "$0" "$1"; mknod -m "$2" "$1/fuse" c 10 229; mount --bind "$1/fuse" /dev/fuse; umount "$1"
  mount --bind "$3" "$4"; shift 4; exec "$@"`;

/** A mount namespace with a /dev/fuse of its own, so that a test holds whatever the machine's is like. */
export function machineWith(fuse: Fuse) {
  const [mode, version] = machines[fuse];
  const mark = `fuse-${randomUUID()}`;
  const libraries = [`libfuse-${version}`, 'apptainer'].map((name) => join(enginesFolder, name, 'lib/libfuse3.so.4'));
  const prefix = ['unshare', '--mount', 'sh', '-ec', setUp, mark, folderFor(root), mode, ...libraries];
  const commandOf = (pid: string): string[] => {
    try {
      const isOurs = statSync(`/proc/${pid}`).uid === user.uid;
      const isHere = isOurs && readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(mark);
      return isHere ? [readFileSync(`/proc/${pid}/cmdline`, 'utf8')] : [];
    } catch {
      return [];
    }
  };
  return {
    asRoot: { ...root, prefix } satisfies Account,
    asUser: { ...user, prefix: [...prefix, ...user.prefix] } satisfies Account,
    /** The command lines of the unprivileged user's processes there. */
    processes: () => readdirSync('/proc').flatMap(commandOf).join('\n'),
  };
}
