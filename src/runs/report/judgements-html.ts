import { formatCount, shorten } from '../../text/wording.ts';
import type { RunView } from '../read-run.ts';
import { mergeFindings } from '../verdict.ts';
import { type Evidence, evidenceOf } from './evidence.ts';
import template from './judgements.html.hbs';

const findingLimit = 200;

/** The checks that the supervisor ran, and apart from them what the reviewers say. */
export function judgementsHtml(view: RunView): string {
  const { evidence, missing } = evidenceOf(view);
  const countingFirst = evidence.toReversed().sort((a, b) => Number(!!a.lapse) - Number(!!b.lapse));
  const reviews = countingFirst.filter(({ call }) => call.kind !== 'check');
  const findings = mergeFindings(
    reviews.flatMap(({ call, lapse }) => (lapse ? [] : { by: call.by, text: call.result?.text })),
  );
  return template({
    checks: countingFirst.flatMap((each) =>
      (each.call.result?.checks ?? []).map(({ name, passed, exitCode }) => ({
        ...markOf({ ...each, passed }, 'Passed', 'Failed'),
        name: shorten(name, 500),
        ending: exitCode === null ? 'did not end by itself' : `exit status ${exitCode}`,
      })),
    ),
    missingChecks: missing.flatMap(({ kind, checks }) => (kind === 'check' ? checks : [])),
    reviews: reviews.map((each) => ({ ...markOf(each, 'Passes it', 'Asks for changes'), by: each.call.by })),
    missingReviews: missing.flatMap(({ by }) => by),
    findings: findings.slice(0, findingLimit).map(({ severity, text, by }) => ({
      severity,
      tone: severity === 'P2' ? 'quiet' : 'bad',
      text: shorten(text.replace(/^[-*+] +(\[.\] +)?(P[0-2] +)?/, ''), 4_000),
      by: by.join(', '),
    })),
    moreFindings: findings.length > findingLimit && formatCount(findings.length - findingLimit, 'more finding'),
  });
}

/** One sentence on what the outcome rests on. */
export function groundsOf(view: RunView): string {
  const counting = evidenceOf(view).evidence.filter(({ lapse }) => !lapse);
  const checks = counting.flatMap(({ call }) => call.result?.checks ?? []);
  const reviews = counting.filter(({ call }) => call.kind !== 'check');
  const tally = (all: { passed: boolean }[], noun: string): string =>
    `${all.filter(({ passed }) => passed).length} of ${formatCount(all.length, noun)} passed`;
  return [
    checks.length > 0
      ? `${tally(checks, 'check')} on commit ${view.commit.slice(0, 12)}, in a fresh sandbox.`
      : 'No check has run on the result.',
    reviews.length > 0 ? `${tally(reviews, 'review')} it.` : 'No agent has reviewed it as it stands.',
  ].join(' ');
}

function markOf({ passed, lapse, subject }: Evidence, good: string, bad: string): object {
  return { word: passed ? good : bad, tone: lapse ? 'quiet' : passed ? 'good' : 'bad', lapse, subject };
}
