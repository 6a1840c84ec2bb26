import { basename, dirname } from 'node:path';
import { formatCount } from '../../text/wording.ts';
import { routeOf } from '../../work/page-address.ts';
import template from './head.html.hbs';
import { type Found, type Mark, markOf } from './status.ts';

/** One line of a list: a task, a run, a batch or a proposal. */
export interface Row {
  folder: { project: string; directory: string };
  kind: string;
  title: string;
  mark: Mark;
  detail?: string | undefined;
  at: string;
}

export function taskRow({ task, status }: Found): Row {
  const { isRun, title = '', state, lastStep, summary, startedAt = '', updatedAt = '' } = status;
  return {
    folder: task,
    kind: `${isRun ? 'Run' : 'Task'} ${task.id}`,
    title,
    mark: markOf(status),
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

export interface Head {
  title: string;
  kind: string;
  mark: Mark;
  facts: (string | false | undefined)[];
  controls?: { canPause: boolean; canResume: boolean; canCancel: boolean };
  tabs?: { name: string; link: string; isCurrent: boolean }[];
}

/** The top of the page of a task, a run, a batch or a proposal. */
export function headHtml({ project, directory }: { project: string; directory: string }, head: Head): string {
  const owner = dirname(dirname(directory));
  return template({
    ...head,
    facts: head.facts.filter(Boolean).join(' · '),
    parents: [...new Set([project, owner])].map((parent) => ({
      name: `${parent === project ? '' : 'Run '}${basename(parent)}`,
      route: routeOf({ project, directory: parent }),
    })),
  });
}
