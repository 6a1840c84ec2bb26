import { type Command, Option } from 'commander';
import { commonGroup } from '../../request/request.ts';
import { openBoard } from '../../teams/board/board.ts';
import { addBoardCommands } from '../../teams/board/commands.ts';
import { print, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { UserError } from '../../text/user-error.ts';
import { addSubmitFlags, addTaskFlags, flag } from '../flags.ts';

const examples = `
Examples:
  codeflower team init --preset review-panel
  codeflower team run team.json --agent claude -c . --goal "Review the last commit" --execute --allow-agent
  codeflower team task list review-panel`;

const files = () => import('../team/files.ts');

export function addTeamCommands(team: Command): void {
  addSetupCommands(team);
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

function addSetupCommands(team: Command): void {
  team.addHelpText('after', examples).commandsGroup('Teams:');
  team
    .command('init')
    .description('write a team file to start from')
    .addOption(flag('--preset <name>', 'review-panel, swarm or pipeline').default('review-panel'))
    .addOption(flag('--out <file>', 'where to write it').default('team.json'))
    .action(async (flags) => (await files()).initCommand(flags));
  team
    .command('validate <file>')
    .description("list a team file's problems")
    .option('--json', 'print the team as it was read')
    .action(async (file, flags) => (await files()).validateCommand(file, flags));
  addInstallFlags(
    team.command('install <file>').description("write the members as an agent's own subagents"),
    true,
  ).action(async (file, flags) => (await files()).installCommand(file, flags));
  addInstallFlags(team.command('uninstall <team>').description('remove them again'), false).action(
    async (name, flags) => (await files()).uninstallCommand(name, flags),
  );
  const skill = team.command('skill').description('teach an agent to set up and lead teams');
  for (const verb of ['install', 'uninstall'] as const) {
    addInstallFlags(skill.command(verb).description(`${verb} the skill`), verb === 'install').action(async (flags) =>
      (await files()).skillCommand(verb, flags),
    );
  }
  team
    .command('leader-prompt <file>')
    .description('print the prompt that makes an agent the leader')
    .addOption(goalFlag().makeOptionMandatory())
    .addOption(stateFlag())
    .action(async (file, flags) => (await files()).leaderPromptCommand(file, flags));
  addAgentFlags(team.command('doctor').description('check the agent, the folders and what is installed'))
    .addOption(stateFlag())
    .action(async (flags) => (await files()).doctorCommand(flags));

  const starts = { run: 'let a leader and its team work in a sandbox', submit: 'the same as a Slurm job' };
  for (const kind of ['run', 'submit'] as const) {
    const command = team.command(`${kind} [file]`).description(starts[kind]);
    addRunFlags(command, kind);
    command.action(async (file, flags) => (await import('../team/run.ts')).runCommand(kind, file, flags));
  }
}

function addRunFlags(command: Command, kind: 'run' | 'submit'): void {
  command
    .optionsGroup('The team:')
    .addOption(goalFlag())
    .option('--execute', 'start it; with one of the next two. Otherwise this is a dry run')
    .option('--allow-agent', 'let it start the chosen agent')
    .option('--allow-codex', 'let it start Codex, and choose that')
    .addOption(
      new Option('--sandbox <mode>', 'read-only lets no member write').choices(['read-only', 'workspace-write']),
    )
    .addOption(stateFlag())
    .addOption(new Option('--codex-home <folder>').hideHelp().argParser(refuseHome));
  if (kind === 'submit') addSubmitFlags(command);
  else
    addTaskFlags(command)
      .optionsGroup(commonGroup)
      .option('--detach', 'run it in the background, and return at once')
      .option('--dry-run', 'start nothing, even with --execute');
}

function refuseHome(): never {
  throw new UserError(
    'A run has a new home of its own. Leave out --codex-home, and give --config for other settings or logins.',
  );
}

function addInstallFlags(command: Command, canForce: boolean): Command {
  if (canForce) command.option('--force', 'replace files that are not ours, after a backup');
  return addAgentFlags(command)
    .addOption(
      new Option('--scope <scope>', 'for you, or in the current folder').choices(['user', 'project']).default('user'),
    )
    .option('--dry-run', 'list what would change');
}

function addAgentFlags(command: Command): Command {
  return command
    .addOption(flag('--agent <id>', 'claude, codex or opencode (default: codex)'))
    .addOption(flag('--codex-home, --agent-home <folder>', "the agent's own folder (default: where it looks)"))
    .option('--json', 'as JSON');
}

function goalFlag(): Option {
  return flag('--goal <text>', 'what the team is to achieve');
}

function stateFlag(): Option {
  return flag('--state-dir <folder>', 'where the boards are kept (default: .codex-teams)');
}
