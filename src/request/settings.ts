import { existsSync, realpathSync } from 'node:fs';
import { type Config, usualConfig } from '../config/config.ts';
import { userPath } from '../paths/user-path.ts';
import type { Check, Settings } from '../schema/spec.ts';
import { readTextFile } from '../text/text-file.ts';
import { UserError } from '../text/user-error.ts';
import { wantsHostNetwork } from './isolation.ts';
import { parseEngine } from './quantities.ts';
import type { EngineFlags, TaskRequest } from './request.ts';

const minuteMs = 60_000;

export type EngineSettings = Pick<Settings, 'engine' | 'image' | 'imageTag'>;

/** A flag wins. Then comes the last attempt of a continued task, or else the environment and then the config. */
export async function resolveSettings(
  flags: TaskRequest,
  config: Config,
  agent: string,
  last?: Settings,
): Promise<Settings> {
  const defaults = last ?? config.agents?.[agent];
  const engine = resolveEngine(flags, config, last);
  const secrets = [...new Set([...(last?.secrets ?? []), ...(flags.secret ?? [])])];
  const weak = secrets.find((name) => (process.env[name]?.trim().length ?? 0) < 8);
  if (weak)
    throw new UserError(
      `--secret ${weak}: that variable is not set here, or is too short to mask. Export one of 8 characters or more.`,
    );
  const settings: Settings = {
    model: flags.model ?? defaults?.model,
    effort: flags.effort ?? defaults?.effort,
    options: { ...defaults?.options, ...flags.option },
    ...engine,
    engineArguments: flags.engineArg ?? (last?.engine === engine.engine ? last.engineArguments : []),
    hasHostNetwork: wantsHostNetwork(flags, config, last) || undefined,
    cpus: flags.cpus ?? last?.cpus,
    memoryBytes: flags.memory ?? last?.memoryBytes,
    gpus: flags.gpus ?? last?.gpus,
    variables: { ...last?.variables, ...flags.env, ...Object.fromEntries(secrets.map((name) => [name, null])) },
    secrets,
    setup: flags.setup ?? last?.setup ?? [],
    maxRounds: flags.maxRounds ?? last?.maxRounds ?? 3,
    timeoutMs: flags.timeout,
    timeLimitMs: flags.timeLimit,
    checks: await checksOf(flags, last),
    checkTimeoutMs: flags.checkTimeout ?? last?.checkTimeoutMs ?? 30 * minuteMs,
    maxCostUsd: flags.maxCost ?? last?.maxCostUsd,
    maxTokens: flags.maxTokens ?? last?.maxTokens,
    maxWaitMs: flags.maxWait ?? last?.maxWaitMs ?? 360 * minuteMs,
    stallTimeoutMs: flags.stallTimeout ?? last?.stallTimeoutMs ?? 5 * minuteMs,
    retryTimeoutMs: flags.retryTimeout ?? last?.retryTimeoutMs ?? 30 * minuteMs,
    onFinish: flags.onFinish ?? last?.onFinish,
    configDirectory: config.directory === userPath(usualConfig) ? undefined : config.directory,
  };
  const unset = Object.keys(settings.variables).find(
    (name) => (settings.variables[name] ?? process.env[name]) === undefined,
  );
  if (unset) throw new UserError(`--env ${unset}: that variable is not set here. Export it, or give ${unset}=VALUE.`);
  return settings;
}

export function resolveEngine(flags: EngineFlags, config: Config, last?: EngineSettings): EngineSettings {
  const given: EngineFlags = { ...flags, image: imageName(flags.image) };
  const layers = last
    ? [given, last]
    : [given, environmentLayer(), { ...config, image: imageName(config.image, config.directory) }];
  const engineLayer = layers.findIndex((layer) => layer.engine);
  const imageLayer = layers.findIndex((layer: EngineFlags) => layer.image ?? layer.imageTag);
  const { engine = 'auto' } = layers[engineLayer] ?? {};
  const { image, imageTag }: EngineFlags = layers[imageLayer] ?? {};
  if (image && imageTag) throw new UserError('Both an image and an image tag are set. Keep --image or --image-tag.');
  // bubblewrap takes no image, so the one that was asked for more directly wins.
  if (engine === 'bubblewrap' && engineLayer < imageLayer) return { engine };
  return {
    engine: engine === 'bubblewrap' && imageLayer >= 0 && imageLayer < engineLayer ? 'auto' : engine,
    image,
    imageTag,
  };
}

/** Each of the two flags replaces only the checks that it gave before. */
async function checksOf({ check, checkScript }: TaskRequest, last: Settings | undefined): Promise<Check[]> {
  const before = last?.checks ?? [];
  const scripts = checkScript?.map(async (name) => {
    const script = await readTextFile(userPath(name), '--check-script');
    if (!script.trim())
      throw new UserError(`--check-script ${name} is empty, so it would pass any work. Put the check in it.`);
    return { path: realpathSync(userPath(name)), script };
  });
  return [
    ...(check?.map((command) => ({ command })) ?? before.filter((old) => 'command' in old)),
    ...(scripts ? await Promise.all(scripts) : before.filter((old) => 'script' in old)),
  ];
}

function environmentLayer(): EngineFlags {
  const { CODEFLOWER_ENGINE, CODEFLOWER_IMAGE, CODEFLOWER_IMAGE_TAG } = process.env;
  return {
    engine: CODEFLOWER_ENGINE ? parseEngine('$CODEFLOWER_ENGINE', CODEFLOWER_ENGINE) : undefined,
    image: imageName(CODEFLOWER_IMAGE),
    imageTag: CODEFLOWER_IMAGE_TAG || undefined,
  };
}

/** A path is made absolute, so that the task can be continued from another folder. */
export function imageName(name: string | undefined, base?: string): string | undefined {
  if (!name) return undefined;
  const path = userPath(name, base);
  const isPath = /^[~./]|^[^:]*\.sif$/.test(name) || existsSync(`${path}/.singularity.d`);
  return isPath ? path : name;
}
