import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { UserError } from '../schema/user-error.ts';
import { exitWhenWritten, printError } from '../terminal/output.ts';
import {
  addEngineFlags,
  addListFlags,
  addLogsFlags,
  addProjectFlags,
  addSubmitFlags,
  addTaskFlags,
  configFlag,
} from './flags.ts';

const taskHelp = `
Examples:
  codeflower task --agent claude -i ~/data/study42 -o ~/results/study42 "Cluster the cells"
  codeflower task --agent codex -c . --check "npm test" --timeout 2h --prompt task.md
  codeflower task --continue last "Also compare the two donors"

Exit status: 0 done, 2 not done, 3 not signed in, 130 interrupted or timed out, 1 other errors.`;

/** A command's code is loaded only when it is used. */
export async function main(): Promise<void> {
  const program = new Command('codeflower')
    .description('Runs a coding agent alone in a sandbox until a task is done, and leaves a report.')
    .version(manifest.version);

  const task = program
    .command('task')
    .description('let an agent work on a task until it is done')
    .argument('[task...]', 'the request in plain words, or - for standard input; with --continue, a follow-up')
    .usage('[flags] (TASK | - | --prompt FILE | --continue TASK [FOLLOW_UP])')
    .addHelpText('after', taskHelp);
  addTaskFlags(task).action(async (words, flags) => (await import('./task.ts')).taskCommand(words, flags));

  const submit = program
    .command('submit')
    .description('check a task here, and queue it as a Slurm job')
    .argument('[task...]', 'as for "codeflower task"');
  addSubmitFlags(submit).action(async (words, flags) => (await import('./submit.ts')).submitCommand(words, flags));
  program
    .command('job <task>', { hidden: true })
    .option('--json')
    .addOption(configFlag())
    .action(async (directory, flags) => (await import('./job.ts')).jobCommand(directory, flags));

  const batch = program.command('batch').description('run one task for each row of a sheet, here or on Slurm');
  if (process.argv.includes('batch')) {
    const given = (await import('./batch-flags.ts')).addBatchFlags(batch);
    batch.action(async (sheet, flags) => (await import('./batch.ts')).batchCommand(sheet, flags, given));
  }
  program
    .command('batch-job <folder> <step> <wave>', { hidden: true })
    .action(async (folder, step, wave) => (await import('./batch-job.ts')).batchJobCommand(folder, step, Number(wave)));

  const pull = program.command('pull').description('fetch or build the image and the kit ahead of time');
  addEngineFlags(pull.option('--agent <id>', 'the agent to install').addOption(configFlag())).action(async (flags) =>
    (await import('./pull.ts')).pullCommand(flags),
  );

  const login = program.command('login <agent>').description("sign in to an agent's subscription, here or over SSH");
  addEngineFlags(addProjectFlags(login)).action(async (agent, flags) =>
    (await import('./login.ts')).loginCommand(agent, flags),
  );
  addProjectFlags(program.command('logout <agent>').description('remove a login')).action(async (agent, flags) =>
    (await import('./login.ts')).logoutCommand(agent, flags),
  );

  const report = program.command('report').description("build a task's report.html again, from the task's folder");
  addProjectFlags(report.argument('<task>', 'its folder, its ID, or "last"')).action(async (name, flags) =>
    (await import('./report.ts')).reportCommand(name, flags),
  );

  addListFlags(program.command('list').description('list tasks, the latest first')).action(async (flags) =>
    (await import('./list.ts')).listCommand(flags),
  );
  const status = program.command('status').description('say where a task stands').option('--json', 'as JSON');
  addProjectFlags(status.argument('[task]', 'its folder, its ID, or "last"', 'last')).action(async (name, flags) =>
    (await import('./status.ts')).statusCommand(name, flags),
  );
  const logs = program.command('logs').description("print a task's latest progress");
  addLogsFlags(logs.argument('<task>', 'its folder, its ID, or "last"')).action(async (name, flags) =>
    (await import('./logs.ts')).logsCommand(name, flags),
  );

  const controls = {
    steer: 'give guidance to a running task',
    pause: 'hold a running task still',
    resume: 'let a paused task go on',
    cancel: 'stop a running task now',
  } as const;
  for (const kind of Object.keys(controls) as (keyof typeof controls)[]) {
    const control = program
      .command(kind)
      .description(controls[kind])
      .argument('<task>', 'its folder, its ID, or "last"');
    if (kind === 'steer') control.argument('<text>', 'the guidance');
    addProjectFlags(control).action(async () =>
      (await import('./control.ts')).controlCommand(kind, control.args, control.opts()),
    );
  }

  try {
    await program.parseAsync();
  } catch (error) {
    printError(
      error instanceof UserError ? error.message : `unexpected error: ${error instanceof Error ? error.stack : error}`,
    );
    process.exitCode = error instanceof UserError ? error.exitCode : 1;
  }
  await exitWhenWritten(Number(process.exitCode ?? 0));
}
