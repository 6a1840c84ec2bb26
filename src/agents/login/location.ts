import { join } from 'node:path';

/** `folder` is the config folder or a project. */
export function loginFile(folder: string, agentId: string): string {
  return join(folder, 'logins', `${agentId}.json`);
}
