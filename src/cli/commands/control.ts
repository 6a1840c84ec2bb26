import type { Command } from 'commander';
import { addProjectFlags, taskName } from '../flags.ts';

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
    addProjectFlags(control).action(async () =>
      (await import('../control.ts')).controlCommand(kind, control.args, control.opts()),
    );
  }
}
