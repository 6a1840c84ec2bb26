import { createInterface } from 'node:readline/promises';
import { agentIds, NoAgentError } from '../agents/catalog.ts';
import { NoLoginError } from '../agents/credential.ts';
import type { Config } from '../config/config.ts';
import { resolveEngine } from '../config/settings.ts';
import type { TaskFlags } from '../config/task-flags.ts';
import { outcomes } from '../schema/outcome.ts';
import { UserError } from '../schema/user-error.ts';
import type { Plan } from '../task/plan.ts';
import { print } from '../terminal/output.ts';
import { hasKeyboard } from '../terminal/presence.ts';

/** Planning has failed with `error`. If a person at the terminal can supply what was missing, it is tried again. */
export async function planWithHelp(
  error: unknown,
  flags: TaskFlags,
  config: Config,
  plan: (flags: TaskFlags) => Promise<Plan>,
): Promise<Plan> {
  if (!hasKeyboard()) throw error;
  if (error instanceof NoAgentError) {
    const chosen = { ...flags, agent: await askForAgent(config) };
    return plan(chosen).catch((next: unknown) => planWithHelp(next, chosen, config, plan));
  }
  if (!(error instanceof NoLoginError)) throw error;
  print(`${error.message}\nSigning in now. Ctrl+C cancels.`);
  const { signInHere } = await import('./login.ts');
  const { agentId } = error;
  await signInHere({
    agentId,
    model: flags.model,
    config,
    folder: config.directory,
    engine: resolveEngine(flags, config),
  });
  return plan(flags);
}

async function askForAgent(config: Config): Promise<string> {
  const ids = agentIds(config);
  print(['Which agent should do the work?', ...ids.map((id, index) => `  ${index + 1}  ${id}`)].join('\n'));
  const prompt = `Its number or name: `;
  const answers = createInterface({ input: process.stdin, output: process.stdout, prompt });
  answers.prompt();
  for await (const line of answers) {
    const answer = line.trim().toLowerCase();
    const chosen = ids.find((id, index) => answer === id.toLowerCase() || answer === String(index + 1));
    if (chosen) {
      answers.close();
      print(`To skip this question, give --agent, or put "agent: ${chosen}" in ${config.file}.`);
      return chosen;
    }
    print(`Choose from 1 to ${ids.length}, or from: ${ids.join(', ')}.`);
    answers.prompt();
  }
  print('');
  throw new UserError('No agent was chosen, and no task was made.', outcomes.interrupted.exitCode);
}
