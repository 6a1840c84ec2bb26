import { reply, type ScriptedModel, type Step, say } from '../support/scripted-model.ts';

export const execute = ['--execute', '--allow-agent'];
export const awkward =
  'a "quote", it\'s, \\n \\u0041 C:\\dir\\, """, ---, $HOME {{x}} \u0001\u001b\u007f\u2028\té😀\n---\ntools: Bash\nend';

export function teamWith(first: object = {}, second: object = {}, more: object = {}) {
  const member = (name: string) => ({ name, focus: `The ${name} part`, deliverable: 'A list', lens: 'area' });
  return {
    version: 1,
    name: 'crew',
    members: [
      { ...member('ann'), ...first },
      { ...member('bob'), ...second },
    ],
    ...more,
  };
}

/** Gives each member, known by its instructions, and the leader their own steps. Returns the requests of each. */
export function scriptTeam(model: ScriptedModel, steps: Record<string, Step[]>) {
  const seen: Record<string, ScriptedModel['requests']> = { leader: [], ann: [], bob: [] };
  const answer: Step = (request, response) => {
    model.steps.push(answer);
    const who = /You are (\w+), a member of the team/.exec(request.text)?.[1] ?? 'leader';
    seen[who]?.push(request);
    return (steps[who]?.shift() ?? say('Finished.'))(request, response);
  };
  model.steps.splice(0, model.steps.length, answer);
  return { seen, steps };
}

/** Calls the agent's own tool for subagents. Codex's returns at once, so its leader then waits until the result has come. */
export function startMember(name: string, leaderSteps: Step[]): Step {
  const awaitResult: Step = (request, response) => {
    if (request.text.includes(`${name} has looked`)) return leaderSteps.shift()?.(request, response);
    leaderSteps.unshift(awaitResult);
    return reply({ call: { name: 'wait_agent', namespace: 'collaboration', input: {} } })(request, response);
  };
  return (request, response) => {
    const tool = request.tools.find((each) => /^(Agent|task|spawn_agent)$/.test(each.name)) ?? { name: 'none' };
    if (tool.namespace) leaderSteps.unshift(awaitResult);
    const input = tool.namespace
      ? { agent_type: `crew-${name}`, task_name: name, message: 'Do your part.', fork_turns: 'none' }
      : { subagent_type: `crew-${name}`, description: 'A part', prompt: 'Do your part.' };
    return reply({ call: { ...tool, input } })(request, response);
  };
}

/** Has the leader start both members, who answer at once, and then take these steps. */
export function afterBothMembers(model: ScriptedModel, steps: Step[]): void {
  const leader: Step[] = [];
  leader.push(startMember('ann', leader), startMember('bob', leader), ...steps);
  scriptTeam(model, { leader, ann: [say('ann has looked')], bob: [say('bob has looked')] });
}
