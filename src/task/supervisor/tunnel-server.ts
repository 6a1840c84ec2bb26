import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gateway, isSameSecret } from '../../network/gateway.ts';
import { type Relay, replyWithError } from '../../network/relay.ts';
import { connectUpstream } from '../../network/upstream.ts';
import { supervisorVariable } from '../../paths/sandbox-paths.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { readLimited } from '../../streams/read-limited.ts';
import { parseJson } from '../../text/json.ts';
import { messageOf } from '../../text/user-error.ts';
import type { Environment } from '../sandbox/environment.ts';
import { agentCommandSchema, answerAgent } from './agent-commands.ts';
import type { Attempt } from './attempt.ts';

export interface ModelTraffic extends Pick<Relay, 'admit' | 'onTokens' | 'onReply'> {
  /** Called with 1 when a request begins, and with -1 when it is over. */
  onOpen(change: number): void;
}

export interface Tunnel {
  gatewayUrl: string;
  /** The placeholder, and the address for the `codeflower` command. */
  variables: Environment;
}

/** Serves a port on the sandbox's loopback. Other users of the node may reach it, so both services want a secret of this sandbox. */
export async function serveTunnel(attempt: Attempt, sandbox: Sandbox, traffic: ModelTraffic): Promise<Tunnel> {
  const { credential, agent, settings } = attempt.plan;
  const commandPath = `/codeflower/${randomBytes(18).toString('hex')}`;
  const placeholder = `codeflower-placeholder-${randomBytes(18).toString('hex')}`;
  const toModel =
    credential &&
    agent.service &&
    gateway({
      ...traffic,
      upstream: await connectUpstream(credential.url),
      secrets: credential.secrets,
      cure: credential.cure,
      reshape: credential.reshape,
      headers: attempt.plan.config.agents?.[attempt.plan.spec.agent]?.headers,
      placeholder,
      isIsolated: attempt.plan.allowlist !== undefined,
      routes: agent.service.routes,
      stallMs: settings.stallTimeoutMs,
      onRefused: (request) => attempt.log('the gateway refused a request', { request }),
    });

  const toSupervisor = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const command = agentCommandSchema.parse(parseJson((await readLimited(request, 1 << 20)).toString()));
    const { isOk, text } = await answerAgent(attempt, sandbox.channel, command);
    response.writeHead(isOk ? 200 : 400).end(text);
  };
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    if (isSameSecret(request.url ?? '', commandPath)) {
      toSupervisor(request, response).catch((error: unknown) => response.writeHead(500).end(messageOf(error)));
    } else if (toModel) {
      traffic.onOpen(1);
      void toModel(request, response).finally(() => traffic.onOpen(-1));
    } else replyWithError(response, 404, 'This task has no gateway.');
  });
  const gatewayUrl = `http://127.0.0.1:${await offer(server, sandbox)}`;
  return {
    gatewayUrl,
    variables: {
      [supervisorVariable]: gatewayUrl + commandPath,
      ...(credential && { [credential.variable]: placeholder }),
    },
  };
}

/** A sandbox with a network of its own reaches us through the guest. One on ours needs no detour. */
async function offer(server: Server, { accept, ports: { supervisor: port }, exited }: Sandbox): Promise<number> {
  if (port !== undefined) {
    await accept('supervisor', (connection) => server.emit('connection', connection));
    return port;
  }
  await once(server.listen(0, '127.0.0.1'), 'listening');
  void exited.then(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}
