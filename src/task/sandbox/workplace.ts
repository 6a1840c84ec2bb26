import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Agent } from '../../agents/agent.ts';
import { prepareKit } from '../../agents/kit/kit.ts';
import type { Config } from '../../config/config.ts';
import type { CodeTask } from '../../git/code-task.ts';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { EngineSettings } from '../../request/settings.ts';
import type { Engine, Image, ImageRequest, Mount, PrepareContext } from '../../sandbox/engine.ts';
import { noteExposure } from '../../sandbox/guards/allowlists.ts';
import { guardedAllowlists, guardsOf } from '../../sandbox/guards/guards.ts';
import { type Guards, joinGuards, verifyFolder } from '../../sandbox/guards/mounts.ts';
import { openSandbox, type Sandbox, type SandboxRequest } from '../../sandbox/sandbox.ts';
import { selectEngine } from '../../sandbox/select-engine.ts';
import { mayInstall } from '../../schema/spec.ts';
import { sharedFolders } from '../../store/task-folder.ts';
import type { TaskPlan } from '../plan/plan.ts';
import type { Attempt } from '../supervisor/attempt.ts';
import { configuredServices } from './host-services.ts';

/** What every sandbox of an attempt is made from. */
export interface Workplace {
  engine: Engine;
  image: Image;
  kit: Mount[];
}

export async function prepareWorkplace(
  settings: EngineSettings,
  config: Config,
  agent: Agent | undefined,
  context: PrepareContext,
): Promise<Workplace> {
  const request = imageRequest(settings, config);
  const engine = await selectEngine(settings.engine, request, context.signal);
  const image = await engine.prepareImage(request, context);
  return { engine, image, kit: await prepareKit(agent, image.platform, context) };
}

export function imageRequest(settings: EngineSettings, config: Config): ImageRequest {
  return settings.image
    ? { kind: 'named', name: settings.image }
    : {
        kind: 'default',
        repository: settings.engine === 'bubblewrap' ? undefined : config.image_repository,
        tag: settings.imageTag,
        base: config.image_base,
      };
}

/** What a sandbox is shown of the host. */
export interface Layout {
  mounts: Mount[];
  guards: Guards;
}

export async function layoutOf(
  attempt: Attempt,
  { image, kit }: Workplace,
  purpose: 'agent' | 'check',
): Promise<Layout> {
  const { plan } = attempt;
  const { task, spec } = plan;
  for (const folder of [sharedFolders(task, spec).workspace, softwareFolder(plan, image)])
    mkdirSync(folder, { recursive: true });
  for (const folder of spec.folders) verifyFolder(folder);
  const guards = guardsOf(plan);
  if (!cloneOf(attempt) && spec.folders.some(({ role }) => role === 'code'))
    attempt.code ??= import('../../git/in-place/open-code.ts').then(({ openCode }) =>
      openCode(codeTaskOf(attempt), guards.hidden),
    );
  const code = await attempt.code;
  const mounts: Mount[] = [
    ...kit,
    ...ownMounts(plan, image, purpose),
    ...spec.folders,
    ...plan.skills.mounts,
    ...(code?.mounts ?? []),
  ].map(({ source, target, writable }) => ({ source: realpathSync(source), target, writable }));
  return { mounts, guards: code ? joinGuards(guards, code.guards) : guards };
}

export async function openTaskSandbox(
  attempt: Attempt,
  workplace: Workplace,
  shown: 'agent' | Layout,
  signal: AbortSignal,
  whileStarting?: SandboxRequest['whileStarting'],
): Promise<Sandbox> {
  const { plan, proxy } = attempt;
  const { task, settings } = plan;
  const { engine, image } = workplace;
  const { mounts, guards } = shown === 'agent' ? await layoutOf(attempt, workplace, shown) : shown;
  const { engineArguments } = settings;
  // The scheduler itself holds a sandbox that stays in its job.
  const { cpus, memoryBytes } = engine.staysInJob ? settings : plan.resources;
  const exposures = guardedAllowlists(plan).map((file) => noteExposure(task, file));
  const endExposures = (): void => {
    for (const end of exposures) end();
  };
  const opening = openSandbox(
    engine,
    {
      owner: task.directory,
      image,
      mounts,
      guards,
      cpus,
      memoryBytes,
      gpus: plan.resources.gpus,
      engineArguments,
      whileStarting,
      proxy: await proxy(),
      hasHostNetwork: settings.hasHostNetwork,
      configuredServices: configuredServices(plan),
    },
    signal,
  );
  opening.then(({ exited }) => exited).then(endExposures, endExposures);
  return opening;
}

/** A check gets no part of the agent's home, and cannot change the project's software. */
export function ownMounts(plan: TaskPlan, image: Pick<Image, 'id'>, purpose: 'agent' | 'check'): Mount[] {
  const { task, spec } = plan;
  const isForAgent = purpose === 'agent';
  return [
    { source: sharedFolders(task, spec).workspace, target: sandboxPaths.workspace, writable: true },
    { source: softwareFolder(plan, image), target: sandboxPaths.software, writable: isForAgent && mayInstall(spec) },
    ...(isForAgent ? [{ source: task.home, target: sandboxPaths.home, writable: true }] : []),
  ];
}

/** Opens the private clone of a task that works in one. */
export function cloneOf(attempt: Attempt): Attempt['code'] {
  const { clone, folders } = attempt.plan.spec;
  if (!clone || !folders.some(({ source }) => source === clone.directory)) return undefined;
  attempt.code ??= import('../../git/clone/open-clone.ts').then(({ openClone }) =>
    openClone(codeTaskOf(attempt), clone),
  );
  return attempt.code;
}

export function codeTaskOf({ plan, record }: Attempt): CodeTask {
  const { task, spec, settings, isNew } = plan;
  return { task, spec, settings, isNew, record, softwareFolder: (image) => softwareFolder(plan, image) };
}

export function softwareFolder({ task, spec }: TaskPlan, image: Pick<Image, 'id'>): string {
  return join(sharedFolders(task, spec).software, spec.software?.name ?? '', image.id);
}
