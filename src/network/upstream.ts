import { Agent, type AgentOptions, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Agent as HttpsAgent } from 'node:https';
import { getProxyForUrl } from 'proxy-from-env';
import { awakeTimer } from '../streams/awake-timer.ts';
import { codeOf } from '../text/user-error.ts';
import type { Trust } from './authorities.ts';
import { hostTrust } from './authorities.ts';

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

/** Sends requests to one service, over connections that are kept, and through the user's proxy if there is one. */
export async function connectUpstream(service: URL): Promise<Upstream> {
  const usual = await connect(service, {});
  let trusting: Promise<Upstream> | undefined;
  // Loading the host's authorities takes time and memory, so it waits for a certificate that Node's own do not vouch for.
  return async (request) => {
    if (trusting) return (await trusting)(request);
    return usual(request).catch(async (error: unknown) => {
      if (!isUntrusted(error)) throw error;
      trusting ??= hostTrust().then((trust) => connect(service, trust));
      return (await trusting)(request);
    });
  };
}

export function addressBelow(service: URL, path: string): URL {
  const url = new URL(service.pathname.replace(/\/$/, '') + path, service);
  for (const [name, value] of service.searchParams) url.searchParams.set(name, value);
  return url;
}

/** Whether the handshake failed on a certificate. Nothing has been sent by then. */
export function isUntrusted(error: unknown): boolean {
  return /CERT|UNABLE_TO_VERIFY_LEAF/.test(codeOf(error) ?? '');
}

let proxyAgent: Promise<HttpsAgent> | undefined;

/** A proxy that itself speaks TLS mostly has a certificate from its institution's own authority. */
export async function agentToProxy(proxy: string): Promise<{ httpsAgent?: HttpsAgent }> {
  if (!/^https:/i.test(proxy)) return {};
  const { Agent } = await import('node:https');
  proxyAgent ??= hostTrust().then((trust) => new Agent(trust));
  return { httpsAgent: await proxyAgent };
}

async function connect(service: URL, trust: Trust): Promise<Upstream> {
  const agent = await agentFor(service, trust);
  return ({ path, body, onConnect, signal, ...options }) =>
    new Promise((resolve, reject) => {
      const timer = awakeTimer(connectTimeoutMs, () => fail(new Error('no connection within 15 s')));
      const outgoing = request(
        addressBelow(service, path),
        { ...options, ...trust, signal, agent, defaultPort: service.protocol === 'https:' ? 443 : 80 },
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

async function agentFor(service: URL, trust: Trust): Promise<Agent> {
  const proxy = proxyFor(service);
  const options = { keepAlive: true, noDelay: true, ...trust };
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

/** For HTTP without TLS. With no server name given, Node would spend 4 ms on working one out. */
export function plainAgent(): Agent {
  return new Agent({ keepAlive: true, noDelay: true, servername: '' } as AgentOptions);
}
