import type { Command } from 'commander';
import { addEngineFlags, addProjectFlags, configFlag, flag } from '../flags.ts';

export async function addSetUpCommands(program: Command): Promise<void> {
  program.commandsGroup('Set up:');
  const doctor = program.command('doctor').description('try all that a task needs, and say how to mend what fails');
  addEngineFlags(addProjectFlags(doctor))
    .addOption(flag('--agent <id>', 'the agent to check (default: the chosen one, else all)'))
    .option('--pull', 'fetch or build what is missing, so that each engine can be tried')
    .option('--catalog', 'also have each agent list its models, with no inference')
    .option('--json', 'as one JSON array')
    .action(async (flags) => (await import('../doctor/doctor.ts')).doctorCommand(flags));
  const setups = {
    init: 'let your own Claude Code, Codex or OpenCode propose runs in this repository',
    uninstall: 'take back what init has added',
    preferences: 'show or set the agent, models and efforts that proposals start from',
  };
  for (const name of ['init', 'uninstall', 'preferences'] as const) {
    const command = program.command(name).description(setups[name]);
    if (process.argv.includes(name)) (await import('../set-up/host-commands.ts')).hostCommands[name](command);
  }
  const models = program.command('models [agent]').description("list an agent's models, efforts and options");
  addEngineFlags(addProjectFlags(models))
    .option('--json', 'as one JSON array')
    .action(async (agent, flags) => (await import('../set-up/models.ts')).modelsCommand(agent, flags));
  program
    .command('completion <shell>')
    .description('print the script that completes commands in bash or zsh')
    .action(async (shell) => (await import('../set-up/completion.ts')).completionCommand(shell));
  program
    .command('complete [words...]', { hidden: true })
    .action(async (words) => (await import('../set-up/completion.ts')).completeCommand(program, words));

  const pull = program.command('pull').description('fetch or build the image and the kit ahead of time');
  addEngineFlags(pull.option('--agent <id>', 'the agent to install').addOption(configFlag())).action(async (flags) =>
    (await import('../set-up/pull.ts')).pullCommand(flags),
  );

  const login = program.command('login <agent>').description("sign in to an agent's subscription, here or over SSH");
  addEngineFlags(addProjectFlags(login)).action(async (agent, flags) =>
    (await import('../set-up/login.ts')).loginCommand(agent, flags),
  );
  addProjectFlags(program.command('logout <agent>').description('remove a login')).action(async (agent, flags) =>
    (await import('../set-up/login.ts')).logoutCommand(agent, flags),
  );
}
