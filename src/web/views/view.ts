import type { Config } from '../../config/config.ts';
import type { StandingsOf } from './standings.ts';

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
  standingsOf: StandingsOf;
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
