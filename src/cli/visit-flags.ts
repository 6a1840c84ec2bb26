import { Command } from 'commander';
import { addTaskFlags } from './flags.ts';

const ofSandbox =
  `continue agent input output code skills bind project state config engine image image-tag cpus memory gpus
  env secret setup conda-env engine-arg network isolate-network allowlist allow`.split(/\s+/);
const ofAgent = ['model', 'effort', 'option'];

/** Those flags of a task that mean something while a person is at the keyboard. */
export function addVisitFlags(command: Command): void {
  borrowTaskFlags(command, command.name() === 'shell' ? ofSandbox : [...ofSandbox, ...ofAgent]);
}

export function borrowTaskFlags(command: Command, names: string[]): void {
  for (const option of addTaskFlags(new Command()).options)
    if (names.includes(option.name())) command.addOption(option);
}
