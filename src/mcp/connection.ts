import { randomBytes } from 'node:crypto';
import { attachedHost, offerConnection } from '../runs/host-role.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { terminalCommand } from './links.ts';
import type { CallContext } from './tool.ts';

/** A process serves one host, so this names that conversation for as long as it lasts. */
export const connection = `c-${randomBytes(6).toString('hex')}`;

/** What the user must run before this conversation can take the run's host steps. Undefined if it can already. */
export function attachCommand(run: TaskFolder, context: CallContext): string | undefined {
  if (attachedHost(run)?.connection === connection) return undefined;
  offerConnection(run, connection);
  return terminalCommand(context, 'attach', run.directory, '--connection', connection);
}
