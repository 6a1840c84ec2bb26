import { existsSync } from 'node:fs';
import { plainAgent } from '../../../network/upstream.ts';
import { UserError } from '../../../text/user-error.ts';
import type { Engine } from '../../engine.ts';
import { askInfo } from './ask-info.ts';
import { findEndpoint } from './endpoint.ts';

export async function connect(signal: AbortSignal): Promise<Engine> {
  const endpoint = findEndpoint();
  // Where there is no Docker, `auto` moves on without loading dockerode.
  if ('socketPath' in endpoint && !existsSync(endpoint.socketPath)) {
    throw new UserError(`there is no daemon at ${endpoint.address}. Install Docker, or start it.`);
  }
  const agent = plainAgent();
  const { sent, answer } = askInfo(endpoint, agent, signal);
  await sent;
  const { dockerEngine } = await import('./docker-engine.ts');
  return dockerEngine(endpoint, agent, answer);
}
