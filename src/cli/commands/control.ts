import type { Command } from 'commander';
import { parseCount, parseDollars, parseDuration, parseTokens } from '../../request/quantities.ts';
import { addProjectFlags, flag, taskName } from '../flags.ts';

export function addControlCommands(program: Command): void {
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
    if (kind === 'resume') addLimitFlags(control);
    addProjectFlags(control).action(async () =>
      (await import('../work/control.ts')).controlCommand(kind, control.args, control.opts()),
    );
  }
}

function addLimitFlags(resume: Command): void {
  resume
    .addOption(flag('--max-calls <n>', "a stopped run's new limit of calls, over all its attempts", parseCount))
    .addOption(flag('--max-cost <usd>', 'its new limit of cost', parseDollars))
    .addOption(flag('--max-tokens <n>', 'its new limit of tokens', parseTokens))
    .addOption(flag('--timeout <duration>', 'its new limit of working time', parseDuration));
}
