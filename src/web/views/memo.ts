import { statSync } from 'node:fs';

/** Keeps each value for as long as what it was made from stays the same. */
export class Memo {
  readonly #kept = new Map<string, { inputs: unknown[]; value: unknown }>();

  of<Value>(key: string, inputs: unknown[], make: () => Value): Value {
    const kept = this.#kept.get(key);
    if (kept?.inputs.length === inputs.length && kept.inputs.every((input, index) => input === inputs[index]))
      return kept.value as Value;
    const value = make();
    this.#kept.set(key, { inputs, value });
    return value;
  }
}

/** A folder's time moves whenever a file in it is replaced. */
export function changedAt(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs;
}

/** An input for what can change with no sign on this disk, such as Slurm's queue. */
export function every(seconds: number): number {
  return Math.floor(performance.now() / 1000 / seconds);
}
