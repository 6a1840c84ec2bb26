import { basename, dirname } from 'node:path';
import { routeOf } from '../routes.ts';
import template from './head.html.hbs';
import type { Mark } from './standings.ts';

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
