import { existsSync } from 'node:fs';
import { outcomes } from '../../schema/outcome.ts';
import { readContinueCommand } from '../../store/continue-command.ts';
import { attemptStart, eventsFrom, tailStart } from '../../store/journal-tail.ts';
import { isRun, isStep as isStepFolder, readSpec, type TaskFolder } from '../../store/task-folder.ts';
import { canMask, withoutSecrets } from '../../task/sandbox/secrets.ts';
import { formatUsage, shellWord, shorten } from '../../text/wording.ts';
import { type Standing, standingOf } from '../../work/standing.ts';
import { routeOf } from '../routes.ts';
import { changesHtml } from './changes.ts';
import { feedHtml } from './feed.ts';
import followUpTemplate from './follow-up.html.hbs';
import guidanceTemplate from './guidance.html.hbs';
import { type Head, headHtml } from './head.ts';
import { every, Memo } from './memo.ts';
import outcomeTemplate from './outcome.html.hbs';
import reportTemplate from './report.html.hbs';
import { runPartsReader } from './run.ts';
import { markOf, signsOfLife } from './standings.ts';
import { linkShowing, type Page, shownCount, type View, type ViewContext } from './view.ts';

/** A task, a run, or one step of a run. */
export function taskView(task: TaskFolder, { query, reportPath }: ViewContext): View {
  const memo = new Memo();
  const { clone, prompt, team } = readSpec(task);
  const readRunParts = isRun(task) ? runPartsReader(task) : undefined;
  // A step is controlled through its run.
  const isStep = isStepFolder(task);
  const route = routeOf(task);
  const tabs = [...(readRunParts ? ['team'] : []), 'log', ...(isStep ? [] : [...(clone ? ['changes'] : []), 'report'])];
  const tab = tabs.find((name) => name === query.get('tab')) ?? tabs[0];
  const tabNames: Record<string, string> = { team: 'Team', log: 'Live log', changes: 'Changes', report: 'Report' };
  const startOf = (attempt: number) => memo.of('start', [attempt], () => attemptStart(task, attempt));

  async function render(): Promise<Page> {
    const run = await readRunParts?.();
    const standing = run?.standing ?? (await standingOf(task));
    const { title = '', state, outcome, attempt, retryAt } = standing;
    const settings = startOf(attempt)?.settings;
    const head = headHtml(task, {
      title,
      kind: `${run ? 'Run' : isStep ? 'Step' : 'Task'} ${task.id}`,
      mark: run?.mark ?? markOf(standing),
      facts: run?.facts ?? factsOf(standing),
      ...(!isStep && { controls: controlsOf(standing, run?.canRestart === true) }),
      tabs: tabs.map((name) => ({
        name: tabNames[name] ?? '',
        link: `#${route}?tab=${name}`,
        isCurrent: name === tab,
      })),
    });
    if (tab === 'changes') return { title, regions: { head } };
    if (tab === 'report') {
      const path = existsSync(task.report) && reportPath(task.report);
      const report = reportTemplate({ path, file: task.report, folder: shellWord(task.directory), isEnded: !!outcome });
      return { title, regions: { head, report } };
    }
    const request = settings && canMask(settings) ? withoutSecrets(team?.goal ?? prompt, settings).trim() : title;
    const limit = shownCount(query, 300);
    const ending = outcomeTemplate({
      ...(outcome && { headline: outcomes[outcome].headline, tone: markOf(standing).tone, retryAt }),
      verdict: run?.verdict,
      summary: outcome && (finalSummary(task, standing) ?? standing.summary),
      command: run ? run.command : !isStep && outcome && outcome !== 'done' && readContinueCommand(task),
      changesLink: clone && !isStep && (!run || run.hasChanges) && `#${route}?tab=changes`,
      request: request !== title && shorten(request, 100_000),
    });
    const guidance = !isStep && guidanceTemplate({ isOver: state !== 'running' });
    const followUp = run && state === 'ended' && followUpTemplate({});
    const body = tab === 'team' ? run?.regions : { feed: feedHtml(task, limit, linkShowing(route, query, limit * 4)) };
    return { title, regions: { head, ending, questions: run?.questions, guidance, followUp, ...body } };
  }

  return async () => {
    const signs = signsOfLife(task);
    const page = await memo.of('page', signs, render);
    if (tab !== 'changes') return page;
    const [, attempt, , holder] = signs;
    // The user's checkout has a say in it too.
    const changes = await memo.of('changes', [attempt, holder, every(10)], () =>
      changesHtml(task, startOf(attempt)?.settings),
    );
    return { ...page, regions: { ...page.regions, ...changes } };
  };
}

function controlsOf({ state, isPaused }: Standing, canRestart: boolean): NonNullable<Head['controls']> {
  return {
    canPause: state === 'running' && !isPaused,
    canResume: state === 'running' ? isPaused === true : canRestart,
    canCancel: state !== 'ended',
  };
}

function factsOf({ agent, model, round, maxRounds, host, job, slurm, usage, attempt }: Standing): Head['facts'] {
  return [
    [agent, model].filter(Boolean).join(', '),
    round !== undefined && `round ${round} of ${maxRounds}`,
    host && `on ${host}`,
    job && `${job.scheduler} job ${job.id}${slurm?.reason ? ` (${slurm.reason})` : ''}`,
    attempt > 0 && formatUsage(usage),
  ];
}

/** A standing has only its first line. */
function finalSummary(task: TaskFolder, { exitCode }: Standing): string | undefined {
  const [last] = eventsFrom(task, tailStart(task, 1));
  return exitCode !== undefined && last?.event.type === 'finished' ? last.event.summary : undefined;
}
