import { agentOf, chooseAgent } from '../../agents/catalog.ts';
import { loadConfig } from '../../config/config.ts';
import type { TaskRequest } from '../../request/request.ts';
import { resolveEngine } from '../../request/settings.ts';
import { prepareWorkplace } from '../../task/sandbox/workplace.ts';
import { downloadDisplay } from '../../terminal/download-display.ts';
import { print } from '../../terminal/output.ts';
import { interruptible } from '../signals.ts';

export async function pullCommand(flags: TaskRequest): Promise<void> {
  const config = await loadConfig(flags.config);
  const isAgentChosen = flags.agent ?? (process.env.CODEFLOWER_AGENT || config.agent);
  const agent = isAgentChosen ? agentOf(chooseAgent(flags.agent, config), config) : undefined;
  const { close, ...display } = await downloadDisplay();
  const { engine, image } = await interruptible('The pull was interrupted. Run it again to finish.', (signal) =>
    prepareWorkplace(resolveEngine(flags, config), config, agent, {
      cacheDirectory: config.cacheDirectory,
      ...display,
      signal,
    }).finally(close),
  );
  await engine.diagnose?.();
  print(
    `Ready: ${engine.description}, with ${image.name}${agent ? `, and ${agent.title}` : '. Give --agent to install an agent too'}.`,
  );
}
