import type { Command } from 'commander';

const pending = new WeakMap<Command, () => unknown>();

/** Puts off the rest of a top-level command's definition. Defining the many flags of them all would slow every start. */
export function whenUsed(command: Command, define: () => unknown): void {
  pending.set(command, define);
}

/** Call this before a command parses its words, shows its help or is completed. */
export async function finishDefinition(command: Command): Promise<void> {
  await pending.get(command)?.();
  pending.delete(command);
}
