import { basename } from 'node:path';
import type { Config } from '../config/config.ts';
import { snapshottedLimit } from '../git/source.ts';
import { describeEntry, openAllowlist } from '../network/allowlist.ts';
import type { Mount } from '../sandbox/engine.ts';
import type { Settings, Source } from '../schema/spec.ts';
import { formatBytes, formatCount, formatDuration, spelledOut } from '../text/wording.ts';
import { gatePaths } from './plan/gate-paths.ts';
import { hostAgent, type Participant } from './plan/plan-schema.ts';
import { isWriter, type Step, stepsOf } from './plan/steps.ts';
import { firstCommit, type RunSpec } from './run-spec.ts';

type Lines = (string | false | undefined)[];

export interface Section {
  title: string;
  lines: string[];
}

/** All that a person accepts with a run. It has no value of a variable that comes from the host. */
export async function describeRun(spec: RunSpec, config: Config): Promise<Section[]> {
  const { plan, settings, maxCalls } = spec;
  const steps = stepsOf(plan);
  const writes = steps.some(isWriter);
  return sectionsOf({
    Goal: [plan.goal],
    Participants: Object.entries(plan.participants).map(([name, participant]) =>
      describeParticipant(name, participant),
    ),
    Steps: [
      ...steps.flatMap((step, index) => stepLines(step, steps[index - 1], spec)),
      !writes && 'No step edits code.',
      writes &&
        !steps.some((step) => step.kind === 'review' && !step.document) &&
        'No independent review of the code is included.',
    ],
    Source: sourceLines(spec),
    Mounts: [
      `A private copy of ${basename(spec.source.repository)}, with its history. Your checkout is not touched.`,
      ...spec.folders.map(mountLine),
      ...(config.skills ?? []).map((path) => `The skills in ${path}, read-only`),
      ...(plan.attachments ?? []).map(
        ({ name, content }) => `The attachment ${name}, ${formatBytes(Buffer.byteLength(content))}`,
      ),
    ],
    Sandbox: sandboxLines(settings, config),
    Network: await networkLines(spec),
    Limits: [formatCount(maxCalls, 'call'), ...limitLines(settings)],
  });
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
  const indented = (line: string): string => `  ${line.trimEnd().replaceAll('\n', '\n    ')}`;
  return sections.map(({ title, lines }) => [`${title}:`, ...lines.map(indented)].join('\n')).join('\n\n');
}

export function describeParticipant(name: string, { agent, model, effort }: Participant): string {
  const words =
    agent === hostAgent
      ? ['the host conversation']
      : [agent, model ?? 'its default model', effort && `effort ${effort}`];
  return `${name} (${words.filter(Boolean).join(', ')})`;
}

function stepLines(step: Step, previous: Step | undefined, { plan }: RunSpec): string[] {
  const { id, kind, by, passes, document, instructions } = step;
  const isOrdered = !previous || step.after.includes(previous.id);
  const remarks = [
    by.length > 0 && `by ${by.join(' and ')}`,
    document && document !== id && `of the document of ${document}`,
    (kind === 'agree' || kind === 'fix') && `at most ${passes} pass${passes === 1 ? '' : 'es'}`,
    step.review_again === false && 'with no second review',
    step.may_ask && 'may ask you',
    !isOrdered && `beside ${previous.id}`,
  ];
  const fromBase = kind === 'check' ? gatePaths(plan, step.checks) : [];
  const details = [
    instructions,
    ...(kind === 'check' ? step.checks.map((check) => `must exit 0: ${check}`) : []),
    fromBase.length > 0 && `from the base commit: ${fromBase.join(', ')}`,
  ];
  return [
    [[id === kind ? id : `${id}: ${kind}`, ...remarks].filter(Boolean).join(', '), ...details]
      .filter(Boolean)
      .join('\n'),
  ];
}

function sourceLines(spec: RunSpec): Lines {
  const { source, base, earlier } = spec;
  return [
    ...snapshotLines(source),
    earlier?.commit && `with the code of run ${earlier.id}: commit ${firstCommit(spec).slice(0, 12)}`,
    earlier?.document &&
      `with the document of run ${earlier.id}${earlier.isStale ? ', which was written for other code' : ''}`,
    spec.reviewed ?? `Reviews compare with commit ${base.slice(0, 12)}.`,
  ];
}

export async function networkLines({
  isolation,
  settings,
}: Pick<RunSpec, 'isolation' | 'settings'>): Promise<string[]> {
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
