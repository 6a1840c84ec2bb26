import { Agent, type AgentOptions } from 'node:http';

/** For HTTP without TLS. With no server name given, Node would spend 4 ms on working one out. */
export function plainAgent(): Agent {
  return new Agent({ keepAlive: true, noDelay: true, servername: '' } as AgentOptions);
}
