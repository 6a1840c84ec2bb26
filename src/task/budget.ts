import type { Tokens } from '../schema/events.ts';
import type { Settings } from '../schema/spec.ts';
import { totalTokens, type Usage } from '../schema/task-state.ts';

/** US dollars for a million tokens. */
export interface Prices {
  input: number;
  cached: number;
  output: number;
}

export function isOverBudget(usage: Usage, { maxCostUsd, maxTokens }: Settings): boolean {
  return (
    totalTokens(usage) >= (maxTokens ?? Number.POSITIVE_INFINITY) ||
    (usage.costUsd ?? 0) >= (maxCostUsd ?? Number.POSITIVE_INFINITY)
  );
}

export function costOf(tokens: Tokens, prices: Prices): number {
  return (
    (tokens.inputTokens * prices.input + tokens.cachedTokens * prices.cached + tokens.outputTokens * prices.output) /
    1e6
  );
}
