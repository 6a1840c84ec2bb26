import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { parseCount, parseDuration } from '../config/quantities.ts';
import { UserError } from '../schema/user-error.ts';
import { exitWhenWritten, printError } from '../terminal/output.ts';
import { addExamples } from './examples.ts';
import {
  addCleanFlags,
  addEngineFlags,
  addListFlags,
  addLogsFlags,
  addProjectFlags,
  addSubmitFlags,
  addTaskFlags,
  configFlag,
  flag,
} from './flags.ts';

const taskName = 'its folder, the start of its ID, or "last"';

/** A command's code is loaded only when it is used. */
export async function main(): Promise<void> {
  const program = new Command('codeflower')
    .description('Runs a coding agent alone in a sandbox until a task is done, and leaves a report.')
    .version(manifest.version);

  // A board's commands are run often, and a host waits for `mcp`. They need not wait for the flags of all others.
  if (process.argv[2] === 'team') return run(await addTeam(program));
  if (process.argv[2] === 'mcp') return run(addMcp(program));

  program.commandsGroup('Start work:');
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
      if (flags.dryRun) return (await import('./dry-run.ts')).dryRunCommand(words, flags);
      if (flags.detach) return (await import('./detach.ts')).detachCommand(words, flags);
      return (await import('./task.ts')).taskCommand(words, flags);
    });
  program.command('detached', { hidden: true }).action(async () => (await import('./detach.ts')).detachedCommand());

  const visits = {
    interactive: "open the agent's own interface in a task's sandbox",
    shell: "open a shell in a task's sandbox",
  };
  for (const kind of ['interactive', 'shell'] as const) {
    const visit = program.command(kind).description(visits[kind]);
    if (process.argv.includes(kind)) (await import('./visit-flags.ts')).addVisitFlags(visit);
    visit.action(async (flags) => (await import('./interactive.ts')).visitCommand(kind, flags));
  }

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

  await addTeam(program);

  program.commandsGroup('Several agents on one change:');
  const story = program
    .command('story')
    .description('implement, verify and review the story in specs/ID.md, on a branch of its own')
    .argument('<id>', 'such as APP-12')
    .argument('[base]', "the branch to start from (default: the repository's base branch)")
    .action(async (id, base, flags) => (await import('./runs/story.ts')).storyCommand(id, base, flags));
  story
    .command('new <id>')
    .description("write a spec's template")
    .action(async (id) => (await import('./runs/story.ts')).newStoryCommand(id));
  story
    .command('init-verifier')
    .description('write scripts/verify-project.sh, to start from')
    .action(async () => (await import('./runs/story.ts')).initVerifierCommand());
  const review = program
    .command('review [branch]')
    .description('have agents review your current changes, or a branch')
    .action(async (branch, flags) => (await import('./runs/review.ts')).reviewCommand(branch, flags));
  const runPlan = program
    .command('run <plan>')
    .description('follow a plan in a YAML or JSON file')
    .action(async (file, flags) => (await import('./runs/run.ts')).runCommand(file, flags));
  for (const command of [story, review, runPlan])
    if (process.argv.includes(command.name())) (await import('./runs/flags.ts')).addRunFlags(command);
  addProjectFlags(program.command('answer <run> <text>').description("answer a run's question"))
    .addOption(flag('--to <question>', 'which one, if several are open'))
    .action(async (name, text, flags) => (await import('./runs/answer.ts')).answerCommand(name, text, flags));
  program
    .command('supervise <run>', { hidden: true })
    .addOption(configFlag())
    .action(async (directory, flags) => (await import('./runs/supervise.ts')).superviseCommand(directory, flags));
  program
    .command('proposed-task <proposal>', { hidden: true })
    .addOption(configFlag())
    .action(async (directory, flags) => (await import('./proposed-task.ts')).proposedTaskCommand(directory, flags));

  program.commandsGroup('From a conversation:');
  addMcp(program);
  addProjectFlags(program.command('approve <proposal>').description('read a proposal, and start it by typing "start"'))
    .addOption(flag('--revision <n>', 'the one that you mean', parseCount).makeOptionMandatory())
    .action(async (name, flags) => (await import('./approve.ts')).approveCommand(name, flags));
  addProjectFlags(program.command('attach <run>').description("give a run's host steps to another conversation"))
    .addOption(flag('--connection <id>', 'as that conversation names it').makeOptionMandatory())
    .action(async (name, flags) => (await import('./attach.ts')).attachCommand(name, flags));

  program.commandsGroup('Set up:');
  const doctor = program.command('doctor').description('try all that a task needs, and say how to mend what fails');
  addEngineFlags(addProjectFlags(doctor))
    .addOption(flag('--agent <id>', 'the agent to check (default: the chosen one, else all)'))
    .option('--pull', 'fetch or build what is missing, so that each engine can be tried')
    .option('--catalog', 'also have each agent list its models, with no inference')
    .option('--json', 'as one JSON array')
    .action(async (flags) => (await import('./doctor/doctor.ts')).doctorCommand(flags));
  const setups = {
    init: 'let your own Claude Code, Codex or OpenCode propose runs in this repository',
    uninstall: 'take back what init has added',
    preferences: 'show or set the agent, models and efforts that proposals start from',
  };
  for (const name of ['init', 'uninstall', 'preferences'] as const) {
    const command = program.command(name).description(setups[name]);
    if (process.argv.includes(name)) (await import('./host-commands.ts')).hostCommands[name](command);
  }
  const models = program.command('models [agent]').description("list an agent's models, efforts and options");
  addEngineFlags(addProjectFlags(models))
    .option('--json', 'as one JSON array')
    .action(async (agent, flags) => (await import('./models.ts')).modelsCommand(agent, flags));
  program
    .command('completion <shell>')
    .description('print the script that completes commands in bash or zsh')
    .action(async (shell) => (await import('./completion.ts')).completionCommand(shell));
  program
    .command('complete [words...]', { hidden: true })
    .action(async (words) => (await import('./completion.ts')).completeCommand(program, words));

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

  program.commandsGroup('Look at tasks and runs:');
  addListFlags(program.command('list').description('list tasks, the latest first')).action(async (flags) =>
    (await import('./list.ts')).listCommand(flags),
  );
  const status = program.command('status').description('say where a task stands').option('--json', 'as JSON');
  status.option('--unfinished', 'list all that are not done, in place of one');
  addProjectFlags(status.argument('[task]', taskName, 'last')).action(async (name, flags) =>
    (await import('./status.ts')).statusCommand(name, flags),
  );
  const logs = program.command('logs').description("print a task's latest progress");
  addLogsFlags(logs.argument('<task>', taskName)).action(async (name, flags) =>
    (await import('./logs.ts')).logsCommand(name, flags),
  );

  const wait = program.command('wait').description('wait until a task has ended, and exit as it did');
  addProjectFlags(wait.argument('<task>', taskName))
    .addOption(flag('--timeout <duration>', 'give up after this time, with exit status 124', parseDuration))
    .option('--json', 'print its result as JSON')
    .action(async (name, flags) => (await import('./result.ts')).waitCommand(name, flags));
  const result = program.command('result').description('print how a task ended, and exit as it did');
  addProjectFlags(result.argument('<task>', taskName))
    .option('--json', 'as JSON')
    .action(async (name, flags) => (await import('./result.ts')).resultCommand(name, flags));
  const open = program.command('open').description('follow, approve and steer work in the browser');
  addProjectFlags(open.argument('[task]', 'a task, run, batch or proposal (default: the list of all)'))
    .option('--link', 'open no browser, and print a link that signs in once')
    .option('--report', "open only the report's file, with no server")
    .option('--json', "only print where the report's file is, as JSON")
    .option('--stop', "end the page's server, which signs every browser out")
    .action(async (name, flags) => (await import('./open.ts')).openCommand(name, flags));
  program
    .command('web-server', { hidden: true })
    .addOption(configFlag())
    .action(async (flags) => (await import('../web/server/serve.ts')).serve(flags.config));
  const report = program.command('report').description("build a task's report.html again, from the task's folder");
  addProjectFlags(report.argument('<task>', taskName)).action(async (name, flags) =>
    (await import('./report.ts')).reportCommand(name, flags),
  );
  const diff = program.command('diff').description('show the changes that a run, or a task with --clone, has made');
  addProjectFlags(diff.argument('<task>', taskName))
    .option('--json', 'as JSON')
    .action(async (name, flags) => (await import('./diff.ts')).diffCommand(name, flags));
  const apply = program.command('apply').description('stage those changes in your checkout, once you have confirmed');
  addProjectFlags(apply.argument('<task>', taskName)).action(async (name, flags) =>
    (await import('./apply.ts')).applyCommand(name, flags),
  );
  const clean = program.command('clean').description('free the room of old tasks, and keep their results');
  addCleanFlags(clean.argument('[tasks...]', 'default: all that are done')).action(async (names, flags) =>
    (await import('./clean.ts')).cleanCommand(names, flags),
  );

  program.commandsGroup('Control a task or a run:');
  const controls = {
    steer: 'give guidance to a running task',
    pause: 'hold a running task still',
    resume: 'let a paused task, or a stopped run, go on',
    cancel: 'stop a running task now',
  } as const;
  for (const kind of Object.keys(controls) as (keyof typeof controls)[]) {
    const control = program.command(kind).description(controls[kind]).argument('<task>', taskName);
    if (kind === 'steer') control.argument('<text>', 'the guidance');
    addProjectFlags(control).action(async () =>
      (await import('./control.ts')).controlCommand(kind, control.args, control.opts()),
    );
  }

  program.commandsGroup('Help:').helpCommand(true);
  addExamples(program);
  await run(program);
}

function addMcp(program: Command): Command {
  addProjectFlags(program.command('mcp').description('serve Claude Code, Codex or another MCP host, which starts this'))
    .addOption(flag('--directory <dir>', "the project's folder (default: the current one)"))
    .action(async (flags) => (await import('./mcp.ts')).mcpCommand(flags));
  return program;
}

async function addTeam(program: Command): Promise<Command> {
  const team = program.command('team').description('let a leader and its subagents work together, with a shared board');
  if (process.argv.includes('team')) await (await import('./team/program.ts')).addTeamCommands(team);
  return program;
}

async function run(program: Command): Promise<void> {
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
