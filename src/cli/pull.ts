import { agentOf, chooseAgent } from '../agents/catalog.ts';
import { loadConfig } from '../config/config.ts';
import { resolveEngine } from '../config/settings.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { outcomes } from '../schema/outcome.ts';
import { UserError } from '../schema/user-error.ts';
import { prepareWorkplace } from '../task/workplace.ts';
import { print } from '../terminal/output.ts';

export async function pullCommand(flags: TaskFlags): Promise<void> {
  const config = await loadConfig(flags.config);
  const isAgentChosen = flags.agent ?? (process.env.CODEFLOWER_AGENT || config.agent);
  const agent = isAgentChosen ? agentOf(chooseAgent(flags.agent, config), config) : undefined;
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  const context = { cacheDirectory: config.cacheDirectory, progress: print, signal: stop.signal };
  const { engine, image } = await prepareWorkplace(resolveEngine(flags, config), config, agent, context).catch(
    (error: unknown) => {
      throw stop.signal.aborted
        ? new UserError('The pull was interrupted. Run it again to finish.', outcomes.interrupted.exitCode)
        : error;
    },
  );
  await engine.diagnose?.();
  print(
    `Ready: ${engine.description}, with ${image.name}${agent ? `, and ${agent.title}` : '. Give --agent to install an agent too'}.`,
  );
}
