import type { AgentLayout } from '../layout.ts';

const home = { root: '.config/opencode', moved: { variable: 'XDG_CONFIG_HOME', below: 'opencode' } };

export const opencodeLayout: AgentLayout = {
  project: {
    skills: '.agents/skills',
    subagents: '.opencode/agents',
    mcp: {
      files: ['opencode.json', 'opencode.jsonc'],
      table: 'mcp',
      entry: ({ command, args }) => ({ type: 'local', command: [command, ...args] }),
    },
  },
  user: { skills: { ...home, folder: 'skills' }, subagents: { ...home, folder: 'agents' } },
};
