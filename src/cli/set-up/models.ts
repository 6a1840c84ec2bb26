import { agentOf, chooseAgent } from '../../agents/catalog.ts';
import type { ModelOffer } from '../../agents/choices.ts';
import { loadConfig } from '../../config/config.ts';
import { projectOrDefault } from '../../config/project.ts';
import type { TaskRequest } from '../../request/request.ts';
import { resolveEngine } from '../../request/settings.ts';
import { askForModels } from '../../task/plan/model-catalog.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { interruptible } from '../signals.ts';

export async function modelsCommand(name: string | undefined, flags: TaskRequest & { json?: boolean }): Promise<void> {
  const config = await loadConfig(flags.config);
  const agent = chooseAgent(name, config);
  const place = { settings: resolveEngine(flags, config), project: projectOrDefault(flags, config), config };
  const offers = await interruptible('Interrupted.', (signal) =>
    askForModels({ agent }, { ...place, signal, progress: printError }),
  );
  if (flags.json) printJson(offers);
  else if (offers.length === 0)
    printError(`${agentOf(agent, config, config.agents?.[agent]?.model).title} offers no choice of model.`);
  else print(columns([['--model', '', '--effort', '--option'], ...offers.map(cellsOf)], Infinity));
}

function cellsOf({ id, name = '', isDefault, efforts, options }: ModelOffer): string[] {
  const settings = Object.entries(options).map(([option, values]) => `${option}=${values.join('|')}`);
  return [id, `${name}${isDefault ? " (the agent's default)" : ''}`, efforts.join(' '), settings.join(' ')];
}
