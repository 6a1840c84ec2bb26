import { momentOf } from '../../report/timeline.ts';
import { eventsFrom } from '../../store/journal-tail.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { formatDuration, shorten } from '../../text/wording.ts';
import { hostAgent } from '../plan/plan-schema.ts';
import type { RunView } from '../read-run.ts';
import { stepFolder } from '../run-spec.ts';
import type { Call } from '../run-state.ts';
import template from './calls.html.hbs';
import { evidenceOf } from './evidence.ts';

const outputLimits = { each: 100_000, all: 5_000_000 };
const deeds: Record<Call['kind'], string> = {
  ...{ draft: 'Draft', propose: 'Proposal', synthesize: 'Synthesis', vote: 'Vote', revise: 'Revision' },
  ...{ implement: 'Implementation', check: 'Checks', review: 'Review', fix: 'Fix', ask: 'Question' },
};
const marks = {
  done: { word: 'Finished', tone: 'quiet' },
  passed: { word: 'Passed', tone: 'good' },
  failed: { word: 'Not passed', tone: 'bad' },
  stopped: { word: 'Stopped', tone: 'wary' },
  working: { word: 'Working', tone: 'live' },
  waiting: { word: 'Waiting', tone: 'wary' },
  cutOff: { word: 'Cut off', tone: 'wary' },
};

/** Who did what, each with their output. `linkTo` gives the address of a call's own task. */
export function callsHtml(run: TaskFolder, view: RunView, linkTo?: (task: string) => string): string {
  const { evidence } = evidenceOf(view);
  const limit = Math.min(outputLimits.each, Math.floor(outputLimits.all / (view.calls.length || 1)));
  return template({
    calls: view.calls.map((call) => {
      const { key, kind, task, result, request, startedAt, endedAt, waitsFor } = call;
      const isActive = view.active.some((other) => other.key === key);
      const lapse = evidence.find((each) => each.call.key === key)?.lapse;
      const mark = marks[result?.status ?? (!isActive ? 'cutOff' : waitsFor ? 'waiting' : 'working')];
      return {
        ...{ key, lapse, deed: deeds[kind], who: whoMade(call, view), at: momentOf(startedAt) },
        ...{ word: mark.word, tone: lapse ? 'quiet' : mark.tone, commit: result?.commit?.slice(0, 12) },
        took: endedAt && formatDuration(Date.parse(endedAt) - Date.parse(startedAt)),
        request: kind === 'ask' && shorten(request ?? '', limit),
        label: kind === 'check' ? 'Recorded by codeflower' : kind === 'ask' ? 'Your answer' : 'In the agent’s words',
        isCheck: kind === 'check',
        output: result && shorten(checkOutput(run, call) || result.text, limit),
        link: task && linkTo?.(task),
      };
    }),
    guidance: view.guidance.map(({ text, status }) => ({ status, text: shorten(text, 4_000) })),
  });
}

function whoMade({ kind, by = '', result }: Call, { spec }: RunView): string {
  const participant = spec.plan.participants[by];
  if (kind === 'ask') return by ? `${by} asks you` : 'to you';
  if (!participant) return 'codeflower';
  if (participant.agent === hostAgent) return `${by} · the host conversation`;
  const { agent, model, effort } = participant;
  return [by, agent, result?.model ?? model, effort && `effort ${effort}`].filter(Boolean).join(' · ');
}

/** The run's own journal has the output of no check that passed. */
function checkOutput(run: TaskFolder, { kind, task }: Call): string {
  if (kind !== 'check' || !task) return '';
  return [...eventsFrom(stepFolder(run, task), { attempt: 0, bytes: 0 })]
    .flatMap(({ event }) => (event.type === 'check_ended' ? `$ ${event.name}\n${event.output}`.trimEnd() : []))
    .join('\n\n');
}
