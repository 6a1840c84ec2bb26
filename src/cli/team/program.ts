import type { Command } from 'commander';
import { openBoard } from '../../teams/board/board.ts';
import { addBoardCommands } from '../../teams/board/commands.ts';
import { print, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { stateFlag } from './state-flag.ts';

export async function addTeamCommands(team: Command): Promise<void> {
  const isForBoard = ['state', 'member', 'task', 'note'].includes(process.argv[3] ?? '');
  if (!isForBoard) (await import('./setup-commands.ts')).addSetupCommands(team);
  addBoardCommands(team.commandsGroup('The board:'), {
    options: [stateFlag()],
    open: (name, { stateDir }) => openBoard(name, stateDir),
    show(isJson, value, rows) {
      if (isJson) return printJson(value);
      const lines = columns(rows());
      if (lines) print(lines);
    },
  });
}
