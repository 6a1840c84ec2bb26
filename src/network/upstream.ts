import { type Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { getProxyForUrl } from 'proxy-from-env';
import { awakeTimer } from '../schema/awake-timer.ts';
import { plainAgent } from './plain-agent.ts';

const connectTimeoutMs = 15_000;

export interface UpstreamRequest {
  method: string;
  /** Below the service's address, with any query. */
  path: string;
  headers: OutgoingHttpHeaders;
  body: Buffer;
  signal: AbortSignal;
  onConnect(): void;
}

export type Upstream = (request: UpstreamRequest) => Promise<IncomingMessage>;

/** Sends requests to one service, over connections that are kept, and through the site's proxy if there is one. */
export async function connectUpstream(service: URL): Promise<Upstream> {
  const agent = await agentFor(service);
  return ({ path, body, onConnect, signal, ...options }) =>
    new Promise((resolve, reject) => {
      const url = new URL(service.pathname.replace(/\/$/, '') + path, service);
      for (const [name, value] of service.searchParams) url.searchParams.set(name, value);
      const timer = awakeTimer(connectTimeoutMs, () => fail(new Error('no connection within 15 s')));
      const outgoing = request(
        url,
        { ...options, signal, agent, defaultPort: service.protocol === 'https:' ? 443 : 80 },
        resolve,
      );
      const fail = (error: Error): void => {
        timer.cancel();
        outgoing.destroy();
        reject(error);
      };
      const connected = (): void => {
        timer.cancel();
        onConnect();
      };
      outgoing.on('socket', (socket) => (socket.connecting ? socket.once('connect', connected) : connected()));
      outgoing.on('error', fail).end(body);
    });
}

export function proxyFor(service: URL): string | undefined {
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(service.hostname);
  return (!isLoopback && getProxyForUrl(service.href)) || undefined;
}

async function agentFor(service: URL): Promise<Agent> {
  const proxy = proxyFor(service);
  const options = { keepAlive: true, noDelay: true };
  if (service.protocol === 'http:') {
    return proxy ? new (await import('http-proxy-agent')).HttpProxyAgent(proxy, options) : plainAgent();
  }
  if (!proxy) return new (await import('node:https')).Agent(options);
  const agent = new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, options);
  // It would guess the protocol from the call stack.
  agent.protocol = 'https:';
  agent.isSecureEndpoint = () => true;
  return agent;
}
