import { basename, dirname, join, resolve } from 'node:path';
import type { AgentLayout } from '../agents/layout.ts';
import { Draft } from '../install/draft.ts';
import { realLocation } from '../paths/real-location.ts';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import type { LedTeam } from '../schema/spec.ts';
import { UserError } from '../text/user-error.ts';
import { usualStateDirectory } from './board/folder.ts';
import { leaderPrompt, memberFiles, membersOf } from './members.ts';
import type { Team } from './team-file.ts';

export interface RunChoices {
  goal: string;
  stateDir?: string | undefined;
  /** With read-only, no member may write. */
  sandbox?: string | undefined;
  /** The folder that the leader starts in. */
  code: string | undefined;
}

/** What turns a task into a team's run. It changes nothing on disk. */
export function teamTask(given: Team, layout: AgentLayout, choices: RunChoices): { prompt: string; led: LedTeam } {
  const readers = given.members.map((member) => ({ ...member, sandbox_mode: 'read-only' as const }));
  const team = choices.sandbox === 'read-only' ? { ...given, members: readers } : given;
  const members = membersOf(team);
  const isReadOnly = members.every((member) => member.isReadOnly);
  const reader = members.find((member) => member.isReadOnly);
  if (reader && !isReadOnly && layout.subagent.unguarded) {
    throw new UserError(
      `${layout.subagent.unguarded} So ${reader.name} could write in this team. Choose another --agent, give --sandbox read-only, or give every member the same sandbox_mode.`,
    );
  }
  if (choices.code) refuseOverrides(given, layout, choices.code);
  const { root, folder } = layout.user.subagents;
  const files = memberFiles(team, layout, isReadOnly).map(([name, text]) => [
    join(sandboxPaths.home, root, folder, name),
    text,
  ]);
  const states = resolve(choices.stateDir ?? usualStateDirectory);
  return {
    prompt: leaderPrompt(team, choices.goal, { isSandboxed: true }),
    led: {
      name: team.name,
      goal: choices.goal,
      // The board refuses this last part if it is a link.
      stateDirectory: join(realLocation(dirname(states)), basename(states)),
      isReadOnly,
      members: members.map(({ name }) => name),
      files: Object.fromEntries(files),
    },
  };
}

/** An agent prefers a project's own definition, which may be an older one with other rights. */
function refuseOverrides(team: Team, layout: AgentLayout, code: string): void {
  const project = new Draft(code);
  for (const [name, text] of memberFiles(team, layout)) {
    const path = `${layout.project.subagents}/${name}`;
    if ((project.read(path) ?? text) !== text) {
      throw new UserError(
        `${join(code, path)} differs from the team file, and the agent would prefer it. Install the team again with --scope project, or remove that file.`,
      );
    }
  }
}
