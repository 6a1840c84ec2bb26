import type { Agent } from '../agents/agent.ts';
import { agentOf, chooseAgent } from '../agents/catalog.ts';
import type { ModelOffer } from '../agents/choices.ts';
import { findCredential } from '../agents/credential.ts';
import { type Config, loadConfig } from '../config/config.ts';
import { projectOrDefault } from '../config/project.ts';
import { resolveEngine } from '../config/settings.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { within } from '../schema/awake-timer.ts';
import { sandboxPaths } from '../schema/sandbox-paths.ts';
import { messageOf, UserError } from '../schema/user-error.ts';
import { withTrialSandbox } from '../task/trial-sandbox.ts';
import { prepareWorkplace, type Workplace } from '../task/workplace.ts';
import { print, printError, printJson } from '../terminal/output.ts';
import { columns } from './columns.ts';
import { interruptible } from './interruptible.ts';

const patienceMs = 120_000;

export async function modelsCommand(name: string | undefined, flags: TaskFlags & { json?: boolean }): Promise<void> {
  const config = await loadConfig(flags.config);
  const id = chooseAgent(name, config);
  const { model, models: served = [] } = config.agents?.[id] ?? {};
  const agent = agentOf(id, config, model);
  const variable = await credentialVariable(id, agent, flags, config);
  const offers = await interruptible('Interrupted.', async (signal) => {
    const context = { cacheDirectory: config.cacheDirectory, progress: printError, signal };
    return askAgent(
      agent,
      await prepareWorkplace(resolveEngine(flags, config), config, agent, context),
      variable,
      signal,
    );
  });
  for (const extra of served.filter((each) => !offers.some((offer) => `/${offer.id}`.endsWith(`/${each}`))))
    offers.push({ id: extra, name: 'from config.yaml', isDefault: false, efforts: [], options: {} });
  if (flags.json) printJson(offers);
  else if (offers.length === 0) printError(`${agent.title} offers no choice of model.`);
  else print(columns([['--model', '', '--effort', '--option'], ...offers.map(cellsOf)], Infinity));
}

/** What is offered can depend on the kind of credential. None is needed, and none enters the sandbox. */
async function credentialVariable(
  id: string,
  { service }: Agent,
  flags: TaskFlags,
  config: Config,
): Promise<string | undefined> {
  if (!service) return undefined;
  const project = projectOrDefault(flags, config);
  const credential = await findCredential(id, service, config, project).catch(() => undefined);
  await credential?.secrets.close?.();
  return credential?.variable ?? service.cloud?.variable ?? service.keyVariables[0];
}

/** With no network and no gateway, no model can run. An agent that reaches its service by itself keeps the network. */
function askAgent(
  agent: Agent,
  workplace: Workplace,
  variable: string | undefined,
  signal: AbortSignal,
): Promise<ModelOffer[]> {
  return withTrialSandbox(workplace, { isOffline: agent.service !== undefined, signal }, async (sandbox) => {
    const asking = new Promise<ModelOffer[]>((onOffers, reject) => {
      const starting = agent.start({
        options: {},
        channel: sandbox.channel,
        platform: workplace.image.platform,
        environment: { ...sandbox.environment, HOME: sandboxPaths.home, ...(variable && { [variable]: 'none' }) },
        directory: sandboxPaths.home,
        gatewayUrl: `http://127.0.0.1:${sandbox.ports.proxy ?? 0}`,
        instructions: '',
        isIsolated: true,
        mcpServers: {},
        conversation: undefined,
        onEvent: () => undefined,
        onOffers,
        log: () => undefined,
      });
      starting.then(async ({ ended }) => new Error(await ended)).then(reject, reject);
    });
    const offers = await within(patienceMs, asking).catch(messageOf);
    if (Array.isArray(offers)) return offers;
    throw new UserError(`${agent.title} did not list its models: ${offers ?? 'no answer'}. Try "codeflower doctor".`);
  });
}

function cellsOf({ id, name = '', isDefault, efforts, options }: ModelOffer): string[] {
  const settings = Object.entries(options).map(([option, values]) => `${option}=${values.join('|')}`);
  return [id, `${name}${isDefault ? " (the agent's default)" : ''}`, efforts.join(' '), settings.join(' ')];
}
