import type { Agent } from '../../agents/agent.ts';
import { prepareKit } from '../../agents/kit/kit.ts';
import type { Config } from '../../config/config.ts';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { TaskRequest } from '../../request/request.ts';
import { type EngineSettings, resolveEngine } from '../../request/settings.ts';
import type { PrepareContext } from '../../sandbox/engine.ts';
import { selectEngine } from '../../sandbox/select-engine.ts';
import { type EngineName, engineNames } from '../../schema/spec.ts';
import { imageRequest, type Workplace, withTrialSandbox } from '../../task/sandbox/workplace.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { fetchContext, levelOf } from './fetching.ts';
import { type Finding, findingOf } from './finding.ts';

/** Only the engine that a task would use can fail the examination. Of the others it takes note. */
export async function* checkEngines(
  flags: TaskRequest & { pull?: boolean },
  config: Config,
  agent: Agent | undefined,
  signal: AbortSignal,
): AsyncGenerator<Finding> {
  const settings = resolveEngine(flags, config);
  const context = fetchContext(flags, config, signal);
  const choice = await selectEngine(settings.engine, imageRequest(settings, config), signal).catch(messageOf);
  if (typeof choice === 'string') yield { check: 'engine', level: 'failed', text: choice };
  const used = typeof choice === 'string' ? undefined : choice.name;
  const others = flags.engine && flags.engine !== 'auto' ? [] : engineNames.filter((name) => name !== used);
  if (used) yield* await tryEngine(used, settings, config, agent, context);
  // If the choice failed, its message has the reasons of all that were asked.
  for (const name of others.filter((other) => used || ![other, 'auto'].includes(settings.engine))) {
    const own = name === 'bubblewrap' ? { engine: name } : settings;
    const findings = await tryEngine(name, own, config, undefined, context);
    const { check, level, text } = findings.find((finding) => finding.level !== 'ok') ?? (findings[0] as Finding);
    const isOwnText = check === 'engine';
    yield {
      check: `other: ${name}`,
      level: level === 'ok' ? 'ok' : 'note',
      text: isOwnText ? text : `${check}: ${text}`,
    };
  }
}

/** The engine's finding comes first. */
async function tryEngine(
  name: EngineName,
  settings: EngineSettings,
  config: Config,
  agent: Agent | undefined,
  context: PrepareContext,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const request = imageRequest(settings, config);
  let check = 'engine';
  let note: Finding | undefined;
  try {
    const engine = await selectEngine(name, request, context.signal);
    await engine.diagnose?.();
    findings.push({ check, level: 'ok', text: `${engine.description} answers` });
    note = await engine.examine?.(context);
    check = 'image';
    const image = await engine.prepareImage(request, context);
    findings.push({ check, level: 'ok', text: `${image.name} (${image.platform.cpu}, ${image.platform.libc})` });
    check = 'kit';
    const workplace = { engine, image, kit: await prepareKit(undefined, image.platform, context) };
    findings[0] = await findingOf('engine', () => runCommand(workplace, context.signal));
    await prepareKit(agent, image.platform, context);
    const held = agent?.package ? ` and ${agent.title} ${agent.package.version}` : '';
    findings.push({ check, level: 'ok', text: `the runtime${held}, in ${config.cacheDirectory}` });
  } catch (error) {
    const text = messageOf(error).replace(`The chosen sandbox engine does not work.\n  ${name}: `, '');
    findings.push({ check, level: levelOf(error), text });
  }
  return note ? [...findings, note] : findings;
}

function runCommand(workplace: Workplace, signal: AbortSignal): Promise<string> {
  return withTrialSandbox(workplace, { isOffline: false, signal }, async ({ channel, environment, notices }) => {
    const command = [workplace.image.shell, '-c', ': > trial'];
    const { stream, exited } = channel.spawn({ command, directory: sandboxPaths.home, environment });
    stream
      .on('error', () => undefined)
      .resume()
      .end();
    if ((await exited).code !== 0)
      throw new UserError(
        `A command in the sandbox cannot write to a mounted folder. Set $TMPDIR to one on local disk, or choose another --engine.`,
      );
    return [`${workplace.engine.description} ran a command in a sandbox`, ...notices].join('\n');
  });
}
