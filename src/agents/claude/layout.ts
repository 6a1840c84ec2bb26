import type { AgentLayout } from '../layout.ts';
import { withFrontMatter } from '../layout.ts';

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
  subagent: {
    extension: '.md',
    // Any shell can write, so a reader gets none.
    render: ({ name, description, instructions, model = 'inherit', access }) =>
      withFrontMatter(
        { name, description, model, tools: access === 'read' ? 'Read, Grep, Glob' : undefined },
        instructions,
      ),
    takesModel: (name) => !/^(gpt-|o\d|codex)|^[\w-]+\//i.test(name),
  },
  skillCall: (name) => `/${name}`,
  program: { name: 'claude' },
};
