import { UserError } from '../text/user-error.ts';
import { claudeLayout } from './claude/layout.ts';
import { codexLayout } from './codex/layout.ts';
import type { AgentLayout } from './layout.ts';
import { opencodeLayout } from './opencode/layout.ts';

export const layouts = new Map<string, AgentLayout>([
  ['claude', claudeLayout],
  ['codex', codexLayout],
  ['opencode', opencodeLayout],
]);

export function layoutOf(agent: string): AgentLayout {
  const layout = layouts.get(agent.toLowerCase());
  if (layout) return layout;
  throw new UserError(
    `Where "${agent}" keeps subagents and skills is not known. Choose from: ${[...layouts.keys()].join(', ')}.`,
  );
}
