import * as z from 'zod/mini';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { parseJson } from '../../text/json.ts';
import type { AgentLaunch, ModelService } from '../agent.ts';
import { wantsFast } from '../choices.ts';
import { latestConversationFile, type TerminalInterface } from '../terminal-interface.ts';
import { claudeProgram } from './start.ts';

const stateFile = `${sandboxPaths.home}/.claude.json`;
const instructionsFile = `${sandboxPaths.handover}/instructions.md`;
const stateSchema = z.catch(z.record(z.string(), z.unknown()), {});

export async function claudeInterface(launch: AgentLaunch, service: ModelService): Promise<TerminalInterface> {
  const { channel, directory, environment, model, effort, conversation } = launch;
  const stored = await channel.read(stateFile, 4 << 20).catch(() => '');
  // The answers to its first questions: the sandbox is the boundary, and the key is our placeholder.
  const state = {
    ...stateSchema.parse(parseJson(stored.toString())),
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: [environment.ANTHROPIC_API_KEY?.slice(-20) ?? ''], rejected: [] },
    projects: { [directory]: { hasTrustDialogAccepted: true } },
  };
  await channel.prepare({ files: { [stateFile]: JSON.stringify(state), [instructionsFile]: launch.instructions } });
  const { command, variables } = await claudeProgram(launch, service, [], {
    skipDangerousModePermissionPrompt: true,
    fastMode: wantsFast(launch.options),
  });
  return {
    command: [
      ...command,
      `--append-system-prompt-file=${instructionsFile}`,
      ...(model ? [`--model=${model}`] : []),
      ...(effort ? [`--effort=${effort}`] : []),
      // A task's goal survives a resume, and would send the agent back to work after every answer.
      ...(conversation ? ['/goal clear'] : []),
    ],
    // It would fetch plugins from two hosts that the user never chose.
    variables: { ...variables, CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1' },
    latestConversation: () => latestConversationFile(channel, '.claude/projects/*/*.jsonl'),
  };
}
