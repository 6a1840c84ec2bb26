import { statSync } from 'node:fs';
import type { Config } from '../../config/config.ts';
import type { StatusesOf } from './status.ts';

/** A region's HTML comes from templates, which escape what they insert. Only a region that has changed is sent again. */
export interface Page {
  title: string;
  regions: Record<string, string | false | undefined>;
}

/** Called many times a second, so it must be cheap while nothing changes. */
export type View = () => Promise<Page>;

export interface ViewContext {
  config: Config;
  query: URLSearchParams;
  /** Shared by all views, so that a search reads no task again. */
  statusesOf: StatusesOf;
  /** The address at which a frame can read that file. */
  reportPath(file: string): string;
}

/** How much of a long list is wanted. */
export function shownCount(query: URLSearchParams, usual: number): number {
  return Math.min(20_000, Math.max(usual, Number(query.get('show')) || 0));
}

export function linkShowing(route: string, query: URLSearchParams, count: number): string {
  const changed = new URLSearchParams(query);
  changed.set('show', String(count));
  return `#${route}?${changed}`;
}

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
