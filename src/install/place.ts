import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { AgentLayout } from '../agents/layout.ts';
import { UserError } from '../text/user-error.ts';

export interface Scope {
  scope?: 'user' | 'project';
  agentHome?: string;
  cwd?: string;
}

/** The root to install below, and the folder in it where the agent looks. */
export function placeOf(
  layout: AgentLayout,
  kind: 'skills' | 'subagents',
  { scope, agentHome, cwd = '.' }: Scope,
): { root: string; folder: string } {
  if (scope === 'project' && agentHome)
    throw new UserError(
      "The scope project installs into the current folder. Leave out the agent's home, or the scope.",
    );
  if (scope === 'project') return { root: resolve(cwd), folder: layout.project[kind] };
  const { root, moved, folder } = layout.user[kind];
  const given = moved && process.env[moved.variable];
  return { root: resolve(agentHome ?? (given ? join(given, moved.below ?? '') : join(homedir(), root))), folder };
}
