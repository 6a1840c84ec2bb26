import { UserError } from '../text/user-error.ts';
import presets from './presets.json' with { type: 'json' };
import { type Team, validateTeam } from './team-file.ts';

/** They name no model, so that each suits any agent. */
export function presetTeam(name: string): Team {
  const preset = presets.find((each) => each.name === name);
  if (preset) return validateTeam(preset).team;
  throw new UserError(`There is no preset "${name}". Choose from: ${presets.map((each) => each.name).join(', ')}.`);
}
