import { hasOnlyLoopback, type RunningSandbox, type SandboxSpec } from '../../engine.ts';
import { bubblewrapGpuArguments } from '../gpu-arguments.ts';
import { launch } from '../launcher.ts';
import { limitNotices } from '../limit-notices.ts';
import { prepareMounts } from '../mount-points.ts';
import { temporaryFolders } from '../temporary-folders.ts';
import { callingUser, userFiles } from '../user-files.ts';
import { hostView } from './host-view.ts';

export const isolation: string[] = [
  ...['--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ...['--as-pid-1', '--die-with-parent', '--cap-drop', 'ALL'],
  ...['--proc', '/proc', '--dev', '/dev'],
  // bwrap leaves the kernel's settings writable, and root needs no capability to change them.
  ...['--ro-bind', '/proc/sys', '/proc/sys'],
];

export function startBubblewrap(spec: SandboxSpec): Promise<RunningSandbox> {
  const mounts = prepareMounts([...userFiles(spec, callingUser()), ...temporaryFolders(spec)], spec.mounts);
  const view = hostView(mounts.map(({ target }) => target));
  return launch({
    program: 'bwrap',
    arguments: [
      ...isolation,
      ...(hasOnlyLoopback(spec) ? ['--unshare-net'] : []),
      ...view.arguments,
      ...mounts.flatMap(({ source, target, writable }) => [writable ? '--bind' : '--ro-bind', source, target]),
      ...['--setenv', 'PATH', '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', '--chdir', '/'],
      ...bubblewrapGpuArguments(spec.gpus),
      ...spec.engineArguments,
      // Last, because no mount point can be made in a read-only folder.
      ...view.scaffolds.flatMap((folder) => ['--remount-ro', folder]),
      '--',
      ...spec.command,
    ],
    // Only to find bwrap. The sandbox's own PATH replaces it.
    environment: { PATH: process.env.PATH },
    directory: '/',
    descriptors: view.descriptors,
    notices: limitNotices('bubblewrap', spec, { cpus: false, memory: false }),
  });
}
