import type { AgentConfig } from '../config/config-schema.ts';
import { UserError } from '../text/user-error.ts';

/** The entry that `agents.ID.provider` names, or else the first. */
export function chooseProvider<Entry>(id: string, config: AgentConfig, entries: Record<string, Entry>): Entry {
  const names = Object.keys(entries);
  // Passed over, a region would let the data go to the maker while the user thinks of a cloud.
  if (!config.provider && (config.region ?? config.cloud_project)) {
    throw new UserError(`agents.${id} has a cloud's settings but no provider. Choose from: ${names.join(', ')}.`);
  }
  const [, entry] = Object.entries(entries).find(([name]) => name === (config.provider ?? names[0])) ?? [];
  if (entry) return entry;
  throw new UserError(`agents.${id}.provider "${config.provider}" is not known. Choose from: ${names.join(', ')}.`);
}
