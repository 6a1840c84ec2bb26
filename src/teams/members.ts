import { join } from 'node:path';
import type { AgentLayout, Subagent } from '../agents/layout.ts';
import { shellWord } from '../text/wording.ts';
import { usualStateDirectory } from './board/folder.ts';
import { subagentName } from './names.ts';
import leaderTemplate from './prompts/leader.hbs';
import memberTemplate from './prompts/member.hbs';
import type { Team } from './team-file.ts';

export type Member = Team['members'][number] & { type: string; isReadOnly: boolean };

/** With the team's defaults applied. A member may write only if that is said. */
export function membersOf({ name, defaults, members }: Team): Member[] {
  return members.map((member) => ({
    ...member,
    type: subagentName(name, member.name),
    model: member.model ?? defaults?.model,
    isReadOnly: (member.sandbox_mode ?? defaults?.sandbox_mode) !== 'workspace-write',
  }));
}

/** Each member's file, by its name. `isGuarded` says that a sandbox already keeps all of them from the code. */
export function memberFiles(team: Team, { subagent }: AgentLayout, isGuarded = false): [string, string][] {
  return membersOf(team).map((member) => {
    const summary = `Member of the team ${team.name}, for its leader to start. ${member.focus}`;
    const definition: Subagent = {
      name: member.type,
      nickname: member.name,
      description: summary.replace(/[\p{Cc}\s\ufffe\uffff]+/gu, ' '),
      instructions: memberTemplate({ ...member, [member.lens]: true, team: team.name }),
      model: member.model && subagent.takesModel(member.model) ? member.model : undefined,
      access: isGuarded ? undefined : member.isReadOnly ? 'read' : 'write',
    };
    return [`${member.type}${subagent.extension}`, subagent.render(definition)];
  });
}

/** A team written for one agent names models that another does not have. */
export function modelWarnings(team: Team, { subagent }: AgentLayout): string[] {
  const foreign = new Set(membersOf(team).flatMap(({ model }) => (model && !subagent.takesModel(model) ? model : [])));
  return [...foreign].map((model) => `"${model}" is no model of this agent, so its members get the leader's.`);
}

/** In a sandbox the board is started already, and is reached through the supervisor. */
export function leaderPrompt(
  team: Team,
  goal: string,
  { stateDir, isSandboxed }: { stateDir?: string; isSandboxed?: boolean } = {},
): string {
  const members = membersOf(team);
  return leaderTemplate({
    ...team,
    goal,
    members,
    isReadOnly: members.every(({ isReadOnly }) => isReadOnly),
    isStarted: isSandboxed,
    board: stateDir ? `${team.name} --state-dir ${shellWord(stateDir)}` : team.name,
    artifacts: isSandboxed
      ? 'the output folder, under artifacts'
      : join(stateDir ?? usualStateDirectory, team.name, 'artifacts'),
  }).trim();
}
