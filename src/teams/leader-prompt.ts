import { join } from 'node:path';
import { shellWord } from '../text/wording.ts';
import { usualStateDirectory } from './board/folder.ts';
import { membersOf } from './members.ts';
import leaderTemplate from './prompts/leader.hbs';
import type { Team } from './team-file.ts';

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
