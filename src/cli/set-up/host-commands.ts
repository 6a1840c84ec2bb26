import { type Command, Option } from 'commander';
import { configFlag, each, flag } from '../flags.ts';

/** The flags and actions of the commands that set up the user's own agents. */
export const hostCommands = {
  init: (command: Command) =>
    command
      .addOption(flag('--providers <ids>', 'such as claude,codex,opencode (default: those on the PATH)', each))
      .option('--story', 'also the skill for stories')
      .option('--force', 'replace an entry or a skill of this name that init did not write, after a backup')
      .option('--dry-run', 'say what would change, and change nothing')
      .option('--json', 'as JSON, with all that is written')
      .addOption(configFlag())
      .action(async (flags) => (await import('./init.ts')).initCommand(flags)),
  uninstall: (command: Command) =>
    command
      .requiredOption('--project', 'from the repository of this folder')
      .option('--dry-run', 'say what would change, and change nothing')
      .option('--json', 'as JSON')
      .action(async (flags) => (await import('./init.ts')).uninstallCommand(flags)),
  preferences: (command: Command) =>
    command
      .option('--personal', "yours, for every repository (default: this repository's)")
      .addOption(flag('--provider <id>', 'the agent that --model, --effort or --clear is for'))
      .addOption(flag('--model <name>', 'its model, where a proposal names none'))
      .addOption(flag('--effort <level>', 'its effort, where a proposal names none'))
      .addOption(flag('--preferred-provider <id>', 'the agent to propose, where a request names none'))
      .addOption(
        new Option('--clear [field]', 'remove one field, or all')
          .choices(['model', 'effort', 'preferred-provider'])
          .conflicts(['model', 'effort', 'preferredProvider']),
      )
      .option('--json', 'as JSON')
      .addOption(configFlag())
      .action(async (flags) => (await import('./preferences.ts')).preferencesCommand(flags)),
};
