import type { Assignment } from '../flow.ts';
import { hasVerdict } from '../prompts/prompts.ts';
import { type CallResult, questionIn } from '../run-state.ts';
import { parseVerdict } from '../verdict.ts';

/** What an answer amounts to, or what is wrong with its form. */
export function readAnswer(
  assignment: Assignment,
  text: string,
): Pick<CallResult, 'status' | 'text'> | { flaw: string } {
  if (!hasVerdict(assignment) || (assignment.step.may_ask && questionIn(text))) return { status: 'done', text };
  const verdict = parseVerdict(text, assignment.document === undefined);
  return 'flaw' in verdict ? verdict : { status: verdict.passed ? 'passed' : 'failed', text };
}
