import type { Server } from '@modelcontextprotocol/server';
import { printable } from '../terminal/output.ts';
import type { CallContext } from './tool.ts';

const patienceMs = 5 * 60_000;

export type Answer = 'accepted' | 'declined' | 'unanswered';

/** Only the host's reply to its own form counts, and only with the box ticked. No tool's argument gets here. */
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
