import type { RunningSandbox, SandboxSpec } from '../../engine.ts';
import { askProgram } from '../ask-program.ts';
import { containerGpuArguments } from '../gpu-arguments.ts';
import { launch } from '../launcher.ts';
import { mountOption } from '../mount-option.ts';
import { type ContainerPlan, securityOptions } from './plan.ts';

/** Where `docker` and `podman` differ. */
export interface Client {
  program: string;
  environment: NodeJS.ProcessEnv;
  globalOptions: string[];
  runOptions: string[];
  removeOptions: string[];
}

export function runContainer(spec: SandboxSpec, plan: ContainerPlan, client: Client): Promise<RunningSandbox> {
  const [entryPoint, ...commandArguments] = spec.command;
  const remove = [...client.globalOptions, 'rm', '--force', '--volumes', ...client.removeOptions, spec.name];
  return launch({
    program: client.program,
    arguments: [
      ...[...client.globalOptions, 'run', '--rm', '--interactive', '--pull=never', `--name=${spec.name}`],
      ...['--read-only', '--cap-drop=ALL', ...securityOptions.map((option) => `--security-opt=${option}`)],
      ...['--init=false', '--log-driver=none', '--no-healthcheck', '--workdir=/', '--userns=host'],
      ...[`--user=${plan.user}`, ...plan.groups.map((group) => `--group-add=${group}`)],
      ...['--pids-limit=-1', `--shm-size=${plan.sharedMemoryBytes}`],
      ...(plan.cpus ? [`--cpus=${plan.cpus}`] : []),
      ...(plan.memoryBytes ? [`--memory=${plan.memoryBytes}`, `--memory-swap=${plan.memoryBytes}`] : []),
      ...plan.volumes.map((target) => `--volume=${target}`),
      ...plan.mounts.map(mountOption),
      ...networkOptions(plan.network),
      ...containerGpuArguments(client.program, spec.gpus),
      ...client.runOptions,
      ...spec.engineArguments,
      ...[`--entrypoint=${entryPoint}`, spec.image.reference, ...commandArguments],
    ],
    environment: client.environment,
    // Podman's conmon leaves a file named "oom" in this folder.
    directory: spec.scratchDirectory,
    notices: plan.notices,
    removeSandbox: () =>
      askProgram(client.program, remove, { env: client.environment, timeout: 10_000 }).catch(() => {}),
  });
}

function networkOptions({ mode, hostname, capabilities = [], sysctls = {} }: ContainerPlan['network']): string[] {
  return [
    ...(mode ? [`--network=${mode}`] : []),
    ...(hostname ? [`--hostname=${hostname}`] : []),
    ...capabilities.map((name) => `--cap-add=${name}`),
    ...Object.entries(sysctls).map(([name, value]) => `--sysctl=${name}=${value}`),
  ];
}
