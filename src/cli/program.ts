import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { exitWhenWritten, printError } from '../terminal/output.ts';
import { UserError } from '../text/user-error.ts';
import { addControlCommands } from './commands/control.ts';
import { addConversationCommands, addMcp } from './commands/conversation.ts';
import { addLookCommands } from './commands/look.ts';
import { addRunCommands } from './commands/runs.ts';
import { addSetUpCommands } from './commands/set-up.ts';
import { addStartCommands, addTask, addTeam } from './commands/start.ts';
import { addExamples } from './examples.ts';

/** A command's code is loaded only when it is used. */
export async function main(): Promise<void> {
  const program = new Command('codeflower')
    .description('Runs a coding agent alone in a sandbox until a task is done, and leaves a report.')
    .version(manifest.version);

  // These are timed, and need not wait for the flags of all others.
  if (process.argv[2] === 'task') return run(addExamples(addTask(program)));
  if (process.argv[2] === 'team') return run(await addTeam(program));
  if (process.argv[2] === 'mcp') return run(addMcp(program));

  await addStartCommands(program);
  await addRunCommands(program);
  addConversationCommands(program);
  await addSetUpCommands(program);
  addLookCommands(program);
  addControlCommands(program);
  program.commandsGroup('Help:').helpCommand(true);
  addExamples(program);
  await run(program);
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
