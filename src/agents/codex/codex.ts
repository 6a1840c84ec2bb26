import type { AgentFactory } from '../agent.ts';
import { responsesRoutes } from '../routes.ts';

export const codex: AgentFactory = (config) => ({
  title: 'Codex',
  package: { version: '0.177.4', locate: ({ cpu }, version) => ['@openai/codex', `${version}-linux-${cpu}`] },
  service: {
    defaultUrl: 'https://api.openai.com/v1',
    urlVariable: 'OPENAI_BASE_URL',
    keyVariables: ['OPENAI_API_KEY', 'CODEX_API_KEY'],
    routes: responsesRoutes,
  },
  skillsDirectory: '.agents/skills',
  goalLimit: 4_000,
  reportsCost: false,
  start: async (launch) => (await import('./session.ts')).startCodex(launch, config),
});
