import type { Command } from 'commander';
import { addSubmitFlags, addTaskFlags, configFlag } from '../flags.ts';

export async function addStartCommands(program: Command): Promise<void> {
  program.commandsGroup('Start work:');
  addTask(program);
  program
    .command('detached', { hidden: true })
    .action(async () => (await import('../start/detach.ts')).detachedCommand());

  const visits = {
    interactive: "open the agent's own interface in a task's sandbox",
    shell: "open a shell in a task's sandbox",
  };
  for (const kind of ['interactive', 'shell'] as const) {
    const visit = program.command(kind).description(visits[kind]);
    if (process.argv.includes(kind)) (await import('../visit-flags.ts')).addVisitFlags(visit);
    visit.action(async (flags) => (await import('../start/interactive.ts')).visitCommand(kind, flags));
  }

  const submit = program
    .command('submit')
    .description('check a task here, and queue it as a Slurm job')
    .argument('[task...]', 'as for "codeflower task"');
  addSubmitFlags(submit).action(async (words, flags) =>
    (await import('../start/submit.ts')).submitCommand(words, flags),
  );
  program
    .command('job <task>', { hidden: true })
    .option('--json')
    .addOption(configFlag())
    .action(async (directory, flags) => (await import('../start/submit.ts')).jobCommand(directory, flags));

  const batch = program.command('batch').description('run one task for each row of a sheet, here or on Slurm');
  if (process.argv.includes('batch')) {
    const given = (await import('../batch/flags.ts')).addBatchFlags(batch);
    batch.action(async (sheet, flags) => (await import('../batch/batch.ts')).batchCommand(sheet, flags, given));
  }
  program
    .command('batch-job <folder> <step> <wave>', { hidden: true })
    .action(async (folder, step, wave) =>
      (await import('../batch/on-slurm.ts')).batchJobCommand(folder, step, Number(wave)),
    );

  await addTeam(program);
}

export async function addTeam(program: Command): Promise<Command> {
  const team = program.command('team').description('let a leader and its subagents work together, with a shared board');
  if (process.argv.includes('team')) await (await import('../team/program.ts')).addTeamCommands(team);
  return program;
}

export function addTask(program: Command): Command {
  const task = program
    .command('task')
    .description('let an agent work on a task until it is done')
    .argument('[task...]', 'the request in plain words, or - for standard input; with --continue, a follow-up')
    .usage('[flags] (TASK | - | --prompt FILE | --continue TASK [FOLLOW_UP])');
  addTaskFlags(task)
    .optionsGroup('The task:')
    .option('--detach', 'run it in the background, and return at once')
    .option('--dry-run', 'print mounts, network, limits and the prompt, and start nothing')
    .action(async (words, flags) => {
      if (flags.dryRun) return (await import('../start/dry-run.ts')).dryRunCommand(words, flags);
      if (flags.detach) return (await import('../start/detach.ts')).detachCommand(words, flags);
      return (await import('../start/task.ts')).taskCommand(words, flags);
    });
  return program;
}
