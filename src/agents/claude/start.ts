import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { type AgentLaunch, longestTimerMs, type ModelService } from '../agent.ts';
import { AgentProcess } from '../agent-process.ts';

/** These wait for a person, or would wake the agent when the supervisor has begun no round. */
const disallowedTools = ['AskUserQuestion', 'EnterPlanMode', 'ExitPlanMode', 'Monitor', 'ScheduleWakeup'];

export async function spawnClaude(launch: AgentLaunch, service: ModelService): Promise<AgentProcess> {
  const { command, variables } = await claudeProgram(launch, service, disallowedTools);
  const streaming = ['-p', '--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'];
  return new AgentProcess(launch, [...command, ...streaming], variables);
}

/** What the driver and the terminal interface share. */
export async function claudeProgram(
  launch: AgentLaunch,
  service: ModelService,
  withoutTools: string[],
  moreSettings: object = {},
): Promise<{ command: string[]; variables: Record<string, string> }> {
  const disallowed = [...withoutTools, ...(launch.isIsolated ? ['WebSearch'] : [])];
  const mcpFile = `${sandboxPaths.handover}/mcp.json`;
  const hasServers = Object.keys(launch.mcpServers).length > 0;
  if (hasServers)
    await launch.channel.prepare({ files: { [mcpFile]: JSON.stringify({ mcpServers: launch.mcpServers }) } });
  // WebFetch runs in the sandbox, but would first send each host's name to Anthropic.
  const settings = JSON.stringify({ skipWebFetchPreflight: launch.isIsolated || undefined, ...moreSettings });
  const command = [
    `${sandboxPaths.agent}/claude`,
    ...['--permission-mode', 'bypassPermissions'],
    ...(disallowed.length > 0 ? [`--disallowed-tools=${disallowed.join(',')}`] : []),
    ...(settings === '{}' ? [] : [`--settings=${settings}`]),
    ...(hasServers ? [`--mcp-config=${mcpFile}`] : []),
    ...(launch.conversation ? [`--resume=${launch.conversation}`] : []),
  ];
  const variables = {
    ...service.cloud?.agentVariables,
    ...(service.urlVariable && { [service.urlVariable]: launch.gatewayUrl }),
    // As root it refuses to skip permissions without this.
    IS_SANDBOX: '1',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    // The sandbox ends right after the last result, so the conversation must be on disk by then.
    CLAUDE_CODE_EAGER_FLUSH: '1',
    // A command runs for as long as it needs, and nothing but the supervisor wakes the agent.
    BASH_DEFAULT_TIMEOUT_MS: String(longestTimerMs),
    BASH_MAX_TIMEOUT_MS: String(longestTimerMs),
    CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
    CLAUDE_CODE_DISABLE_CRON: '1',
    CLAUDE_CODE_GOAL_CHECKIN_MINUTES: '0',
    CLAUDE_CODE_DISABLE_WORKFLOWS: '1',
    // Its to-do list, in the form that gives the whole list at each change, is the plan in the attached view.
    CLAUDE_CODE_ENABLE_TODO_TOOLS: '1',
    CLAUDE_CODE_ENABLE_TASKS: '0',
    // Never another model than the one that was chosen.
    CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK: '1',
    CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP: '1',
    CLAUDE_CODE_NO_MODEL_FALLBACK: '1',
    CLAUDE_CODE_DISABLE_MODEL_ACCESS_FALLBACK: '1',
    // That check goes past the gateway, so the placeholder would fail it and turn fast mode off.
    CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK: '1',
    // The gateway retries, waits and watches for silence.
    API_TIMEOUT_MS: String(longestTimerMs),
    CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: '1',
  };
  return { command, variables };
}
