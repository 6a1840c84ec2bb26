import type { Command } from 'commander';
import { addProjectFlags, configFlag, flag } from '../flags.ts';
import { whenUsed } from './when-used.ts';

export function addRunCommands(program: Command): void {
  program.commandsGroup('Several agents on one change:');
  const story = program
    .command('story')
    .description('implement, verify and review the story in specs/ID.md, on a branch of its own')
    .argument('<id>', 'such as APP-12')
    .argument('[base]', "the branch to start from (default: the repository's base branch)")
    .action(async (id, base, flags) => (await import('../runs/plans.ts')).storyCommand(id, base, flags));
  story
    .command('new <id>')
    .description("write a spec's template")
    .action(async (id) => (await import('../runs/plans.ts')).newStoryCommand(id));
  story
    .command('init-verifier')
    .description('write scripts/verify-project.sh, to start from')
    .action(async () => (await import('../runs/plans.ts')).initVerifierCommand());
  const review = program
    .command('review [branch]')
    .description('have agents review your current changes, or a branch')
    .action(async (branch, flags) => (await import('../runs/plans.ts')).reviewCommand(branch, flags));
  const runPlan = program
    .command('run <plan>')
    .description('follow a plan in a YAML or JSON file')
    .action(async (file, flags) => (await import('../runs/plans.ts')).runCommand(file, flags));
  for (const command of [story, review, runPlan])
    whenUsed(command, async () => (await import('../runs/flags.ts')).addRunFlags(command));
  addProjectFlags(program.command('answer <run> <text>').description("answer a run's question"))
    .addOption(flag('--to <question>', 'which one, if several are open'))
    .action(async (name, text, flags) => (await import('../work/control.ts')).answerCommand(name, text, flags));
  program
    .command('supervise <run>', { hidden: true })
    .addOption(configFlag())
    .action(async (directory, flags) => (await import('../runs/launch.ts')).superviseCommand(directory, flags));
  program
    .command('proposed-task <proposal>', { hidden: true })
    .addOption(configFlag())
    .action(async (directory, flags) =>
      (await import('../start/proposed-task.ts')).proposedTaskCommand(directory, flags),
    );
}
