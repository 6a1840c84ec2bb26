import { basename } from 'node:path';
import { formatCount } from '../../text/wording.ts';
import { routeOf } from '../routes.ts';
import template from './rows.html.hbs';
import { type Found, type Mark, markOf } from './standings.ts';

/** One line of a list: a task, a run, a batch or a proposal. */
export interface Row {
  folder: { project: string; directory: string };
  kind: string;
  title: string;
  mark: Mark;
  detail?: string | undefined;
  at: string;
}

export function taskRow({ task, standing }: Found): Row {
  const { isRun, title = '', state, lastStep, summary, startedAt = '', updatedAt = '' } = standing;
  return {
    folder: task,
    kind: `${isRun ? 'Run' : 'Task'} ${task.id}`,
    title,
    mark: markOf(standing),
    detail: state === 'running' ? lastStep : summary,
    // So that rows at work keep their order.
    at: state === 'ended' ? updatedAt : startedAt,
  };
}

/** Empty without rows. `moreLink` leads to a list with more than `limit`. */
export function rowsHtml(heading: string, rows: Row[], limit: number, moreLink: string): string {
  if (rows.length === 0) return '';
  return template({
    heading,
    count: rows.length,
    rows: rows
      .slice(0, limit)
      .map((row) => ({ ...row, route: routeOf(row.folder), project: basename(row.folder.project) })),
    more: rows.length > limit && { link: moreLink, count: formatCount(rows.length - limit, 'other') },
  });
}
