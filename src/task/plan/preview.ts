import { join } from 'node:path';
import type { Config } from '../../config/config.ts';
import { snapshottedLimit } from '../../git/source.ts';
import { describeEntry, openAllowlist } from '../../network/allowlist.ts';
import { isInside } from '../../paths/is-inside.ts';
import { settingKeys, type TaskRequest, yamlKeyOf } from '../../request/request.ts';
import type { Mount } from '../../sandbox/engine.ts';
import { describeGpus } from '../../sandbox/gpus.ts';
import { guardsOf } from '../../sandbox/guards/guards.ts';
import { type Isolation, networkOf, type Settings, type Source } from '../../schema/spec.ts';
import { fold } from '../../schema/task-state.ts';
import { readInbox } from '../../store/inbox.ts';
import { columns } from '../../text/columns.ts';
import { formatBytes, formatCount, formatDuration, nameSome, spelledOut } from '../../text/wording.ts';
import { instructionsOf, turnOf } from '../prompts/prompts.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import { ownMounts } from '../sandbox/workplace.ts';
import type { TaskPlan } from './plan.ts';
import { startEvent } from './plan.ts';

export type Lines = (string | false | undefined)[];

/** A part of what a person reads before work starts: in a dry run, or in a proposal. */
export interface Section {
  title: string;
  lines: string[];
}

/** Leaves out what is empty. */
export function sectionsOf(sections: Record<string, Lines>): Section[] {
  return Object.entries(sections)
    .map(([title, lines]) => ({ title, lines: lines.filter((line) => typeof line === 'string').map(inPlainSight) }))
    .filter(({ lines }) => lines.length > 0);
}

/** A long gap would push what comes before it off the screen. */
function inPlainSight(line: string): string {
  return spelledOut(line).replace(
    /\s{80,}|\n(?:[^\S\n]*\n){4,}/g,
    (gap) => `\n[${formatCount(gap.length, 'blank character')}]\n`,
  );
}

/** What a plan says is indented, so that it cannot pass for a section. */
export function sectionsAsText(sections: Section[]): string {
  const indented = (line: string): string => `  ${line.replaceAll('\n', '\n    ')}`.trimEnd();
  return sections.map(({ title, lines }) => [`${title}:`, ...lines.map(indented)].join('\n')).join('\n\n');
}

export async function networkLines({
  isolation,
  settings,
}: {
  isolation?: Isolation | undefined;
  settings: Settings;
}): Promise<string[]> {
  if (!isolation && settings.hasHostNetwork)
    return ["Host: the agents can reach any machine, and this one's own services too, such as Jupyter and X11."];
  if (!isolation) return ["Open: the agents can reach any other machine, but not this one's own services."];
  const entries = await (await openAllowlist(isolation, () => undefined)).entries();
  return [
    `Isolated, but for the model and what ${isolation.allowlist} allows${entries.length > 0 ? ':' : ', which is nothing.'}`,
    ...entries.map(describeEntry),
  ];
}

export function snapshotLines(source: Source): Lines {
  return [
    `${source.repository}, at commit ${source.head.slice(0, 12)}`,
    source.start !== source.head && `with these uncommitted files: ${source.snapshotted.join(', ')}`,
    source.snapshotted.length >= snapshottedLimit &&
      `and perhaps more. To list all: git diff --stat ${source.head.slice(0, 12)} ${source.start.slice(0, 12)}`,
  ];
}

export function mountLine({ source, target, writable }: Mount): string {
  return `${source} at ${target}, ${writable ? 'writable' : 'read-only'}`;
}

export function sandboxLines(settings: Settings, config: Config): Lines {
  return [
    `Engine: ${settings.engine}. Image: ${settings.image ?? settings.imageTag ?? 'the default'}.`,
    ...settings.setup.map((command) => `Set-up: ${command}`),
    ...settings.engineArguments.map((argument) => `For the engine: ${argument}`),
    settings.onFinish && `At the end, on the host: ${settings.onFinish}`,
    ...Object.entries(settings.variables).map(
      ([name, value]) => `Variable: ${name}${value === null ? ", with this machine's value" : `=${value}`}`,
    ),
    ...Object.keys(config.mcp_servers ?? {}).map((name) => `MCP server: ${name}`),
    settings.cpus !== undefined && formatCount(settings.cpus, 'CPU'),
    settings.memoryBytes !== undefined && `${formatBytes(settings.memoryBytes)} of memory`,
  ];
}

export function limitLines(settings: Settings): Lines {
  return [
    `Time: ${settings.timeoutMs ? formatDuration(settings.timeoutMs) : 'no limit'}`,
    `Cost: ${settings.maxCostUsd ? `$${settings.maxCostUsd}` : 'no limit'}`,
    settings.maxTokens !== undefined && formatCount(settings.maxTokens, 'token'),
  ];
}

export function checkLines({ checks }: Settings): string[] {
  return checks.map((check) => `must exit 0: ${'command' in check ? check.command : check.path}`);
}

/** What an attempt would be given, as far as that is known without an engine. It has no variable's value. */
export async function previewOf(plan: TaskPlan, { origins = {} }: TaskRequest) {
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
    sources: Object.fromEntries(settingKeys.flatMap((key) => (origins[key] ? [[yamlKeyOf(key), origins[key]]] : []))),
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
      engineArguments: settings.engineArguments,
      onFinish: settings.onFinish,
    },
    checks: checkLines(settings),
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
      maxRounds,
      timeLimitMs,
      maxCostUsd,
      maxTokens,
      maxWaitMs,
      checkTimeoutMs,
      ...resources,
      timeoutMs: [plan.limits.deadline - plan.startedAt].find(Number.isFinite),
      gpus: resources.gpus && describeGpus(resources.gpus),
    },
    prompt: firstPrompt(plan),
  };
  // A new task's ID is random, and the real one gets another.
  const steady = plan.isNew
    ? JSON.parse(JSON.stringify(preview).replaceAll(spec.id, '0'.repeat(spec.id.length)))
    : preview;
  return withoutSecrets<typeof preview>(steady, settings);
}

function firstPrompt(plan: TaskPlan): { instructions: string; goal: string | undefined; message: string } {
  const attempt = (plan.stateBefore.attempt?.attempt ?? 0) + 1;
  const state = fold(plan.stateBefore, { at: new Date().toISOString(), ...startEvent(plan, attempt) });
  const turn = { round: 1, isNewRound: true, wrapUp: undefined, failure: undefined, news: undefined };
  const guidance = readInbox(plan.task).filter(({ kind }) => kind === 'steer');
  // The same request prints the same text, so no time passes and the hour of the wrap-up is left out.
  const stopped = { ...plan, clock: { ...plan.clock, now: () => plan.startedAt } };
  const instructions = instructionsOf(stopped).replace(/(?<=, at )[\d-]{10}T[\d:]{8}Z/, 'TIME');
  return { instructions, ...turnOf(stopped, state, turn, guidance) };
}

export function previewSections(preview: Awaited<ReturnType<typeof previewOf>>): Section[] {
  const { sources, agent, sandbox, checks, clone, mounts, hidden, readOnly, network, limits, prompt } = preview;
  const table = (rows: string[][]): string => columns(rows, Infinity);
  const given = (fields: object): string =>
    table(
      Object.entries(fields).flatMap(([name, value]) => (`${value ?? ''}` ? [[name, [value].flat().join(', ')]] : [])),
    );
  const time = (ms: number | undefined): string => (ms === undefined ? 'none' : formatDuration(ms));
  const sections = {
    'Where each setting came from': given(sources),
    Agent: given(agent),
    Sandbox: given(sandbox),
    Checks: checks.join('\n'),
    'Private clone':
      clone &&
      given({
        of: clone.repository,
        at: clone.head,
        uncommitted: nameSome(clone.snapshotted, 20),
        branch: clone.branch,
      }),
    Mounts: table(mounts.map(({ source, target, writable }) => [target, writable ? 'writable' : 'read-only', source])),
    'Hidden in them': hidden.join('\n'),
    'Read-only in them': readOnly.join('\n'),
    Network: network.isIsolated
      ? `isolated, but for the model and these hosts (${network.allowlist}):\n${network.hosts.join('\n') || 'none'}`
      : network.kind,
    Limits: given({
      rounds: limits.maxRounds,
      timeout: time(limits.timeoutMs),
      'time told': limits.timeLimitMs && time(limits.timeLimitMs),
      cost: limits.maxCostUsd ? `$${limits.maxCostUsd}` : 'none',
      tokens: limits.maxTokens ?? 'none',
      CPUs: limits.cpus ?? 'all',
      memory: limits.memoryBytes ? formatBytes(limits.memoryBytes) : 'all',
      GPUs: limits.gpus ?? 'none',
      'longest wait': time(limits.maxWaitMs),
      'each check': time(limits.checkTimeoutMs),
    }),
    "Instructions, added to the agent's own": prompt.instructions,
    Goal: prompt.goal,
    'First message': prompt.message,
  };
  const texts = Object.entries(sections).map(([title, text]) => [title, text ? text.trim().split('\n') : []]);
  return sectionsOf(Object.fromEntries(texts));
}
