import { join } from 'node:path';
import { isInside } from '../../paths/is-inside.ts';
import { describeGpus } from '../../sandbox/gpus.ts';
import { guardsOf } from '../../sandbox/guards/guards.ts';
import { networkOf } from '../../schema/spec.ts';
import { fold } from '../../schema/task-state.ts';
import { readInbox } from '../../store/inbox.ts';
import { instructionsOf, turnOf } from '../prompts/prompts.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import { ownMounts } from '../sandbox/workplace.ts';
import type { TaskPlan } from './plan.ts';
import { startEvent } from './plan.ts';

export type Preview = Awaited<ReturnType<typeof previewOf>>;

/** What an attempt would be given, as far as that is known without an engine. It has no variable's value. */
export async function previewOf(plan: TaskPlan) {
  const { spec, settings, config, resources, credential } = plan;
  const { model, effort, engine, maxRounds, timeLimitMs, maxCostUsd, maxTokens, maxWaitMs, checkTimeoutMs } = settings;
  const mounts = [
    ...spec.folders,
    ...plan.skills.mounts,
    ...ownMounts(plan, { id: 'IMAGE' }, 'agent'),
    { source: join(config.cacheDirectory, 'kit', 'PART'), target: '/kit/PART', writable: false },
  ].map(({ source, target, writable }) => ({ source, target, writable }));
  const { hidden, readOnly } = guardsOf(plan, true);
  const isMounted = (path: string): boolean => spec.folders.some(({ source }) => isInside(path, source));
  const hosts = (await plan.allowlist?.entries()) ?? [];
  const preview = {
    agent: {
      name: plan.agent.title,
      version: plan.agent.package?.version,
      model,
      effort,
      options: Object.entries(settings.options).map((option) => option.join('=')),
      credential: credential?.source,
      service: credential?.url.origin,
    },
    sandbox: {
      engine,
      image: settings.image ?? settings.imageTag,
      variables: Object.keys(settings.variables),
      setup: settings.setup,
    },
    clone: spec.clone,
    mounts,
    hidden: hidden.filter(isMounted),
    readOnly: readOnly.filter(isMounted),
    network: {
      kind: networkOf(spec, settings),
      isIsolated: spec.isolation !== undefined,
      allowlist: spec.isolation?.allowlist,
      hosts: hosts.map(
        ({ host, isWildcard, ports }) => `${isWildcard ? '*.' : ''}${host}, port ${ports.join(' and ')}`,
      ),
    },
    limits: {
      ...{ maxRounds, timeLimitMs, maxCostUsd, maxTokens, maxWaitMs, checkTimeoutMs, ...resources },
      timeoutMs: [plan.limits.deadline - plan.startedAt].find(Number.isFinite),
      gpus: resources.gpus && describeGpus(resources.gpus),
    },
    prompt: firstPrompt(plan),
  };
  return withoutSecrets(preview, settings);
}

function firstPrompt(plan: TaskPlan): { instructions: string; goal: string | undefined; message: string } {
  const attempt = (plan.stateBefore.attempt?.attempt ?? 0) + 1;
  const state = fold(plan.stateBefore, { at: new Date().toISOString(), ...startEvent(plan, attempt) });
  const brief = { round: 1, isNewRound: true, wrapUp: undefined, failure: undefined, news: undefined };
  const guidance = readInbox(plan.task).filter(({ kind }) => kind === 'steer');
  return { instructions: instructionsOf(plan), ...turnOf(plan, state, brief, guidance) };
}
