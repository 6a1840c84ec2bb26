import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RunningSandbox, SandboxSpec } from '../../engine.ts';
import { runContainer } from '../container/command-line.ts';
import { type ContainerHost, planContainer } from '../container/plan.ts';

export async function startPodman(spec: SandboxSpec, host: ContainerHost): Promise<RunningSandbox> {
  const isNative = process.platform === 'linux';
  return runContainer(spec, planContainer(spec, host), {
    program: 'podman',
    environment: { CONTAINERS_CONF_OVERRIDE: writeOverride(spec), ...process.env },
    // mounts.conf adds the host's subscription keys on Red Hat's systems. The Mac's client lacks the option.
    globalOptions: isNative ? ['--default-mounts-file=/dev/null'] : [],
    runOptions: [
      // Podman looks for Ctrl+P Ctrl+Q even in a pipe, and the channel is binary.
      '--detach-keys=',
      ...['--http-proxy=false', '--pid=private', '--ipc=private', '--sdnotify=ignore'],
      ...(isNative ? ['--env-host=false'] : []),
      ...(host.isRootless && host.keepsGroups ? ['--group-add=keep-groups'] : []),
    ],
    removeOptions: ['--time=0'],
  });
}

/** No option takes back the mounts and variables that containers.conf gives every container. Podman 4.3 ignores this. */
function writeOverride(spec: SandboxSpec): string {
  const file = join(spec.scratchDirectory, 'containers.conf');
  const path = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
  writeFileSync(file, `[containers]\nenv = ["${path}"]\nvolumes = []\nmounts = []\n`);
  return file;
}
