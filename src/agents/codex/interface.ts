import type { AgentLaunch, ModelService } from '../agent.ts';
import { wantsFast } from '../choices.ts';
import { latestConversationFile, type TerminalInterface } from '../terminal-interface.ts';
import { codexProgram } from './program.ts';
import { prepareCodex } from './start.ts';

export async function codexInterface(launch: AgentLaunch, service: ModelService): Promise<TerminalInterface> {
  const { channel, conversation, directory } = launch;
  const variables = await prepareCodex(launch, service, {
    model: launch.model,
    model_reasoning_effort: launch.effort,
    service_tier: wantsFast(launch.options) ? 'priority' : undefined,
    developer_instructions: launch.instructions,
    projects: { [directory]: { trust_level: 'trusted' } },
  });
  return {
    command: [codexProgram(launch.platform), ...(conversation ? ['resume', conversation] : [])],
    variables,
    latestConversation: () => latestConversationFile(channel, '.codex/sessions/*/*/*/*.jsonl'),
  };
}
