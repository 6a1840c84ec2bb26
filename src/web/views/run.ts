import { hasConcluded } from '../../runs/control-run.ts';
import { phases, type RunView, runReader } from '../../runs/read-run.ts';
import { callsHtml } from '../../runs/report/calls-html.ts';
import { documentHtml } from '../../runs/report/document-html.ts';
import { judgementsHtml } from '../../runs/report/judgements-html.ts';
import { usageOf, verdictOf } from '../../runs/report/report-writer.ts';
import { isAtLimit, resumeCommand, stopOf } from '../../runs/resume-command.ts';
import { stepFolder } from '../../runs/run-folder.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { withoutSecrets } from '../../task/sandbox/secrets.ts';
import { routeOf } from '../routes.ts';
import { Memo } from './memo.ts';
import questionsTemplate from './questions.html.hbs';
import { type Mark, markOf } from './standings.ts';

/** What a run's page has beyond a task's. Most of it is the report's own. */
export function runPartsReader(run: TaskFolder) {
  const memo = new Memo();
  const read = runReader(run);
  return async () => {
    const seen = await read();
    const view = { ...seen, spec: memo.of('spec', [], () => withoutSecrets(seen.spec, seen.spec.settings)) };
    const { standing, calls, guidance, commit, active, finished, branch } = view;
    const isAtWork = view.phase === 'working' && active.length > 0;
    const stop = view.phase === 'ended' && !hasConcluded(standing.outcome) && stopOf(run, view);
    return {
      standing,
      // The button cannot raise a limit.
      canRestart: stop && !isAtLimit(stop),
      command: stop && resumeCommand(run, stop),
      mark: runMark(view),
      facts: [view.callCount > 0 && usageOf(view), branch],
      hasChanges: commit !== view.spec.source.start,
      verdict: finished && verdictOf(view, finished),
      questions: questionsTemplate({
        questions: active.filter(({ waitsFor }) => waitsFor === 'user'),
        hostSteps: active.filter(({ waitsFor }) => waitsFor === 'host'),
        now: isAtWork && { by: active.map(({ by }) => by ?? 'the checks').join(', '), step: standing.lastStep },
      }),
      regions: memo.of('regions', [calls, guidance, commit, active.length], () => ({
        document: documentHtml(calls),
        calls: callsHtml(run, view, (id) => `#${routeOf(stepFolder(run, id))}`),
        judgements: judgementsHtml(view),
      })),
    };
  };
}

export function runMark({ phase, standing }: RunView): Mark {
  if (phase === 'ended') return markOf(standing);
  return { word: phases[phase], tone: phase === 'working' || phase === 'starting' ? 'live' : 'wary' };
}
