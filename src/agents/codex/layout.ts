import type { AgentLayout } from '../layout.ts';

const home = { root: '.codex', moved: { variable: 'CODEX_HOME' } };

export const codexLayout: AgentLayout = {
  project: {
    skills: '.agents/skills',
    subagents: '.codex/agents',
    mcp: {
      files: ['.codex/config.toml'],
      table: 'mcp_servers',
      entry: ({ command, args, variables }) => ({ command, args, env_vars: variables }),
    },
  },
  user: { skills: { ...home, folder: 'skills' }, subagents: { ...home, folder: 'agents' } },
};
