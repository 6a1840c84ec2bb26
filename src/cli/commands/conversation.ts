import type { Command } from 'commander';
import { parseCount } from '../../request/quantities.ts';
import { addProjectFlags, flag } from '../flags.ts';

export function addConversationCommands(program: Command): void {
  program.commandsGroup('From a conversation:');
  addProjectFlags(program.command('mcp').description('serve Claude Code, Codex or another MCP host, which starts this'))
    .addOption(flag('--directory <dir>', "the project's folder (default: the current one)"))
    .action(async (flags) => (await import('../mcp.ts')).mcpCommand(flags));
  addProjectFlags(program.command('approve <proposal>').description('read a proposal, and start it by typing "start"'))
    .addOption(flag('--revision <n>', 'the one that you mean', parseCount).makeOptionMandatory())
    .action(async (name, flags) => (await import('../work/conversation.ts')).approveCommand(name, flags));
  addProjectFlags(program.command('attach <run>').description("give a run's host steps to another conversation"))
    .addOption(flag('--connection <id>', 'as that conversation names it').makeOptionMandatory())
    .action(async (name, flags) => (await import('../work/conversation.ts')).attachCommand(name, flags));
}
