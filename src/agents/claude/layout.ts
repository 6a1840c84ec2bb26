import type { AgentLayout } from '../layout.ts';

const home = { root: '.claude', moved: { variable: 'CLAUDE_CONFIG_DIR' } };

export const claudeLayout: AgentLayout = {
  project: {
    skills: '.claude/skills',
    subagents: '.claude/agents',
    mcp: {
      files: ['.mcp.json'],
      table: 'mcpServers',
      entry: ({ command, args }) => ({ type: 'stdio', command, args }),
    },
  },
  user: { skills: { ...home, folder: 'skills' }, subagents: { ...home, folder: 'agents' } },
};
