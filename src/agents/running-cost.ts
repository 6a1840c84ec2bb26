import type { AgentLaunch } from './agent.ts';

/** Turns an agent's running total into events for what was added. */
export function runningCost({ onEvent }: AgentLaunch, totalAtStart = 0): (total: number) => void {
  let counted = totalAtStart;
  return (total) => {
    if (total > counted) onEvent({ type: 'cost', usd: total - counted });
    counted = Math.max(counted, total);
  };
}
