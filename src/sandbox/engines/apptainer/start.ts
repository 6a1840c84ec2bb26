import { existsSync } from 'node:fs';
import { isInJob } from '../../allocation/allocation.ts';
import { hasOnlyLoopback, type Mount, type RunningSandbox, type SandboxSpec } from '../../engine.ts';
import { askProgram } from '../ask-program.ts';
import { withInnerFileSystems } from '../inner-file-systems.ts';
import { launch } from '../launcher.ts';
import { limitNotices } from '../limit-notices.ts';
import { mountOption } from '../mount-option.ts';
import { prepareMounts } from '../mount-points.ts';
import { temporaryFolders } from '../temporary-folders.ts';
import { callingUser, userFiles } from '../user-files.ts';
import { containedExec, isRoot, launcherEnvironment } from './containment.ts';

export async function startApptainer(program: string, spec: SandboxSpec): Promise<RunningSandbox> {
  const own = [...userFiles(spec, callingUser()), ...temporaryFolders(spec), ...hostFiles()];
  const limits = await enforceableLimits(program, spec);
  const isEnforced = limits.length > 0;
  const passed = Object.entries(spec.gpus?.variables ?? {}).map(([name, value]) => [
    `${program.toUpperCase()}ENV_${name}`,
    value,
  ]);
  return launch({
    program,
    arguments: [
      ...containedExec(spec.gpus),
      ...prepareMounts(own, withInnerFileSystems(spec.mounts)).map(mountOption),
      ...limits,
      ...(hasOnlyLoopback(spec) ? ['--net', '--network=none'] : []),
      ...spec.engineArguments,
      spec.image.reference,
      ...spec.command,
    ],
    environment: { ...launcherEnvironment(spec.scratchDirectory), ...Object.fromEntries(passed) },
    directory: '/',
    notices: limitNotices('Apptainer', spec, { cpus: isEnforced, memory: isEnforced }),
  });
}

/**
 * /etc/hosts goes with the site's other binds unless it is asked for. Apptainer leaves the kernel's settings
 * writable, and root needs no capability to change them, so root gets them read-only.
 */
function hostFiles(): Mount[] {
  const kernel = ['/proc/sys', '/proc/sysrq-trigger', '/sys/devices', '/sys/class', '/sys/bus', '/sys/module'];
  const paths = ['/etc/hosts', ...(isRoot() ? kernel : [])];
  return paths.filter(existsSync).map((path) => ({ source: path, target: path, writable: false }));
}

/** A limit is fatal to Apptainer where it may not make a cgroup, and only a trial tells. */
async function enforceableLimits(program: string, spec: SandboxSpec): Promise<string[]> {
  const limits = [
    ...(spec.cpus ? [`--cpus=${spec.cpus}`] : []),
    ...(spec.memoryBytes ? [`--memory=${spec.memoryBytes}`, `--memory-swap=${spec.memoryBytes}`] : []),
  ];
  // A cgroup of its own would take the sandbox out of the batch job's, and out of the scheduler's reach.
  if (limits.length === 0 || isInJob()) return [];
  const trial = [...containedExec(), ...limits, spec.image.reference, '/bin/sh', '-c', ':'];
  return askProgram(program, trial, { env: launcherEnvironment(spec.scratchDirectory), timeout: 20_000 }).then(
    () => limits,
    () => [],
  );
}
