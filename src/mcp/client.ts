import { randomBytes } from 'node:crypto';
import type { Server } from '@modelcontextprotocol/server';
import { attachedClient, offerConnection } from '../runs/client-role.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { printable } from '../text/printable.ts';
import { messageOf } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import { pageLink } from '../work/open-page.ts';
import type { CallContext } from './tool.ts';

/** A process serves one client, so this names that conversation for as long as it lasts. */
export const connection = `c-${randomBytes(6).toString('hex')}`;

/** What the user must run before this conversation can take the run's client steps. Undefined if it can already. */
export function attachCommand(run: TaskFolder, context: CallContext): string | undefined {
  if (attachedClient(run)?.connection === connection) return undefined;
  offerConnection(run, connection);
  return terminalCommand(context, 'attach', run.directory, '--connection', connection);
}

/** For the user's own terminal, which may not have this server's flags or variables. */
export function terminalCommand({ flags, config }: CallContext, ...words: string[]): string {
  const named = (flags.config ?? process.env.CODEFLOWER_CONFIG) ? ['--config', config.directory] : [];
  return ['codeflower', ...words, ...named].map(shellWord).join(' ');
}

/** The page is one way of three, so a server that cannot start costs only the link. */
export function linkTo(
  { directory }: { directory: string },
  { config, warn }: CallContext,
): Promise<string | undefined> {
  return pageLink(directory, config).catch((error: unknown) => {
    warn(`There is no page: ${messageOf(error)}`);
    return undefined;
  });
}

const patienceMs = 5 * 60_000;

export type Answer = 'accepted' | 'declined' | 'unanswered';

/** Only the client's reply to its own form counts, and only with the box ticked. No tool's argument gets here. */
export async function askPerson(
  { server, signal }: Pick<CallContext, 'server' | 'signal'>,
  message: string,
  title: string,
): Promise<Answer> {
  if (!hasForms(server)) return 'unanswered';
  const approve = { type: 'boolean', title, default: false } as const;
  const requestedSchema = { type: 'object', properties: { approve }, required: ['approve'] };
  const params = { mode: 'form', message: printable(message), requestedSchema };
  const reply = await server
    .request({ method: 'elicitation/create', params }, { signal, timeout: patienceMs })
    .catch(() => undefined);
  if (!reply || reply.action === 'cancel') return 'unanswered';
  return reply.action === 'accept' && reply.content?.approve === true ? 'accepted' : 'declined';
}

/** An empty capability means forms, as it did before there were modes. */
export function hasForms(server: Server): boolean {
  const modes = server.getClientCapabilities()?.elicitation;
  return modes !== undefined && (modes.form !== undefined || modes.url === undefined);
}
