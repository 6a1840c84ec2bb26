import type { Command } from 'commander';
import { parseDuration } from '../../request/quantities.ts';
import { addCleanFlags, addListFlags, addLogsFlags, addProjectFlags, configFlag, flag, taskName } from '../flags.ts';

export function addLookCommands(program: Command): void {
  program.commandsGroup('Look at tasks and runs:');
  addListFlags(program.command('list').description('list tasks, the latest first')).action(async (flags) =>
    (await import('../work/list.ts')).listCommand(flags),
  );
  const status = program.command('status').description('say where a task stands').option('--json', 'as JSON');
  status.option('--unfinished', 'list all that are not done, in place of one');
  addProjectFlags(status.argument('[task]', taskName, 'last')).action(async (name, flags) =>
    (await import('../work/status.ts')).statusCommand(name, flags),
  );
  const logs = program.command('logs').description("print a task's latest progress");
  addLogsFlags(logs.argument('<task>', taskName)).action(async (name, flags) =>
    (await import('../work/logs.ts')).logsCommand(name, flags),
  );

  const wait = program.command('wait').description('wait until a task has ended, and exit as it did');
  addProjectFlags(wait.argument('<task>', taskName))
    .addOption(flag('--timeout <duration>', 'give up after this time, with exit status 124', parseDuration))
    .option('--json', 'print its result as JSON')
    .action(async (name, flags) => (await import('../work/status.ts')).waitCommand(name, flags));
  const result = program.command('result').description('print how a task ended, and exit as it did');
  addProjectFlags(result.argument('<task>', taskName))
    .option('--json', 'as JSON')
    .action(async (name, flags) => (await import('../work/status.ts')).resultCommand(name, flags));
  const open = program.command('open').description('follow, approve and steer work in the browser');
  addProjectFlags(open.argument('[task]', 'a task, run, batch or proposal (default: the list of all)'))
    .option('--link', 'open no browser, and print a link that signs in once')
    .option('--report', "open only the report's file, with no server")
    .option('--json', "only print where the report's file is, as JSON")
    .option('--stop', "end the page's server, which signs every browser out")
    .action(async (name, flags) => (await import('../work/open.ts')).openCommand(name, flags));
  program
    .command('web-server', { hidden: true })
    .addOption(configFlag())
    .action(async (flags) => (await import('../../web/server/serve.ts')).serve(flags.config));
  const report = program.command('report').description("build a task's report.html again, from the task's folder");
  addProjectFlags(report.argument('<task>', taskName)).action(async (name, flags) =>
    (await import('../work/report.ts')).reportCommand(name, flags),
  );
  const diff = program.command('diff').description('show the changes that a run, or a task with --clone, has made');
  addProjectFlags(diff.argument('<task>', taskName))
    .option('--json', 'as JSON')
    .action(async (name, flags) => (await import('../work/changes.ts')).diffCommand(name, flags));
  const apply = program.command('apply').description('stage those changes in your checkout, once you have confirmed');
  addProjectFlags(apply.argument('<task>', taskName)).action(async (name, flags) =>
    (await import('../work/changes.ts')).applyCommand(name, flags),
  );
  const clean = program.command('clean').description('free the room of old tasks, and keep their results');
  addCleanFlags(clean.argument('[tasks...]', 'default: all that are done')).action(async (names, flags) =>
    (await import('../work/clean.ts')).cleanCommand(names, flags),
  );
}
