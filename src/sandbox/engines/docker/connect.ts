import { existsSync } from 'node:fs';
import { UserError } from '../../../schema/user-error.ts';
import type { Engine } from '../../engine.ts';
import { findEndpoint } from './endpoint.ts';

export async function connect(signal: AbortSignal): Promise<Engine> {
  const endpoint = findEndpoint();
  // Where there is no Docker, `auto` moves on without loading dockerode.
  if ('socketPath' in endpoint && !existsSync(endpoint.socketPath)) {
    throw new UserError(`there is no daemon at ${endpoint.address}. Install Docker, or start it.`);
  }
  const { dockerEngine } = await import('./docker-engine.ts');
  return dockerEngine(endpoint, signal);
}
