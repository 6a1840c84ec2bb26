import { once } from 'node:events';
import { type Agent, get, type IncomingMessage } from 'node:http';
import { readLimited } from '../../../streams/read-limited.ts';
import { parseJson } from '../../../text/json.ts';
import type { Endpoint } from './endpoint.ts';

/** Without dockerode, so that it can load while the daemon works: each takes about 10 ms. `sent` never rejects. */
export function askInfo(
  endpoint: Endpoint,
  agent: Agent,
  signal: AbortSignal,
): { sent: Promise<unknown>; answer: Promise<unknown> } {
  const request = get({ ...endpoint, path: '/info', agent, signal });
  const answer = once(request, 'response').then(async ([given]) => {
    const response = given as IncomingMessage;
    const text = (await readLimited(response, 4 << 20)).toString();
    if (response.statusCode !== 200) throw new Error(`status ${response.statusCode}: ${text.slice(0, 200)}`);
    return parseJson(text);
  });
  return { sent: Promise.race([once(request, 'finish'), answer]).catch(() => undefined), answer };
}
