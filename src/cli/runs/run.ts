import { loadConfig } from '../../config/config.ts';
import { userPath } from '../../paths/user-path.ts';
import { type Participant, parsePlan, planSchema, type RunPlan } from '../../runs/plan/plan-schema.ts';
import { readText, readTextFile } from '../../text/text-file.ts';
import { parseYaml } from '../../text/yaml-text.ts';
import { launch, type RunFlags } from './launch.ts';

export async function runCommand(file: string, flags: RunFlags): Promise<void> {
  const label = file === '-' ? 'Standard input' : userPath(file);
  const text = await (file === '-' ? readText(process.stdin, label) : readTextFile(label, 'The plan'));
  const plan = parsePlan(parseYaml(text, label, { shape: planSchema }), label);
  await launch(flags.agent ? playedBy(flags.agent, plan) : plan, flags, await loadConfig(flags.config));
}

/** A participant keeps its model and effort only if it has that agent already. */
function playedBy({ agent, model, effort }: Participant, plan: RunPlan): RunPlan {
  const participants = Object.entries(plan.participants).map(([name, own]) => {
    const kept = own.agent.toLowerCase() === agent.toLowerCase() ? own : undefined;
    return [name, { agent, model: model ?? kept?.model, effort: effort ?? kept?.effort }] as const;
  });
  return { ...plan, participants: Object.fromEntries(participants) };
}
