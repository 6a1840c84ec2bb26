import { reply, type ScriptedModel, type Step, say } from './scripted-model.ts';

const part = 'Do your part of the work.';

/** Gives the main agent and its one subagent their own steps. Only the main agent was told `task`. */
export function scriptSubagent(model: ScriptedModel, task: string, steps: Record<'main' | 'subagent', Step[]>) {
  const seen: Record<string, ScriptedModel['requests']> = { main: [], subagent: [] };
  const answer: Step = (request, response) => {
    model.steps.push(answer);
    const who = request.text.includes(task) ? 'main' : 'subagent';
    seen[who]?.push(request);
    return (steps[who].shift() ?? say('Finished.'))(request, response);
  };
  model.steps.push(answer);
  return seen;
}

/** Codex's tool returns at once. The others wait for the subagent. */
export const startSubagent: Step = (request, response) => {
  const tool = request.tools.find(({ name }) => /^(Agent|task|spawn_agent)$/.test(name)) ?? { name: 'none' };
  const input = tool.namespace
    ? { task_name: 'part', message: part, fork_turns: 'none' }
    : { description: 'A part', prompt: part, ...(tool.name === 'task' && { subagent_type: 'general' }) };
  return reply({ call: { ...tool, input } })(request, response);
};

export function awaitSubagent(agent: string): Step[] {
  return agent === 'codex' ? [reply({ call: { name: 'wait_agent', namespace: 'collaboration', input: {} } })] : [];
}
