import type { AgentFactory } from '../agent.ts';
import { messagesRoutes } from '../routes.ts';

export const claude: AgentFactory = (config) => ({
  title: 'Claude Code',
  package: {
    version: '2.1.358',
    locate: ({ cpu, libc }, version) => [
      `@anthropic-ai/claude-code-linux-${cpu}${libc === 'musl' ? '-musl' : ''}`,
      version,
    ],
  },
  service: {
    defaultUrl: 'https://api.anthropic.com',
    urlVariable: 'ANTHROPIC_BASE_URL',
    keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'CLAUDE_CODE_OAUTH_TOKEN'],
    keyPrefixes: { 'sk-ant-oat': 'CLAUDE_CODE_OAUTH_TOKEN' },
    routes: messagesRoutes('/v1'),
  },
  skillsDirectory: '.claude/skills',
  goalLimit: 8_000,
  reportsCost: true,
  start: async (launch) => (await import('./session.ts')).startClaude(launch, config),
});
