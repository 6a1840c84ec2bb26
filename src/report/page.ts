import type { EventOf } from '../schema/events.ts';
import { outcomes } from '../schema/outcome.ts';
import type { TaskSpec } from '../schema/spec.ts';
import type { TaskState } from '../schema/task-state.ts';
import { continueCommand, deniedLines, formatCount, formatUsage, shorten } from '../schema/wording.ts';
import pageTemplate from './page.html.hbs';

/** `ending` is absent while the task runs. */
export function renderPage(
  spec: TaskSpec,
  state: TaskState,
  body: string,
  ending?: Pick<EventOf<'finished'>, 'outcome' | 'summary'>,
): string {
  const isDone = ending?.outcome === 'done';
  return pageTemplate({
    id: spec.id,
    headline: ending
      ? outcomes[ending.outcome].headline
      : 'Not finished: the task was still running when this was written',
    tone: isDone ? 'done' : 'unfinished',
    summary: ending?.summary,
    continueCommand: ending && !isDone && state.attempt && continueCommand(state.attempt.directory),
    body,
    requests: [spec.prompt, ...state.followUps].map((text) => shorten(text, 10_000)),
    agent: [state.attempt?.agent, state.model].filter(Boolean).join(', '),
    effort: `${formatCount(state.rounds, 'round')}, ${formatUsage(state.usage)}`,
    checks: state.checks,
    allowlist: spec.isolation?.allowlist,
    denied: deniedLines(state.denied).join('\n'),
  });
}
