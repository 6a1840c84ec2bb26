import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Service } from '../guest/protocol/channel.ts';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import type { Mount } from './engine.ts';

const longestFolder = 92;

export interface ServiceSockets {
  mount: Mount;
  /** Never rejects. */
  listen(service: Service, onConnection: (connection: Duplex) => void): Promise<unknown>;
  close(): void;
}

/** A way out that is several times as fast as the channel. Without it, or where it does not cross, the guest takes the channel. */
export function serviceSockets(scratch: string): ServiceSockets | undefined {
  const directory = join(scratch, 'sockets');
  if (process.platform !== 'linux' || Buffer.byteLength(directory) > longestFolder) return undefined;
  mkdirSync(directory);
  const closed = new AbortController();
  return {
    mount: { source: directory, target: sandboxPaths.sockets, writable: false },
    listen(service, onConnection) {
      const server = createServer({ allowHalfOpen: true, highWaterMark: 1 << 20 }, onConnection);
      server.maxConnections = 512;
      server.listen({ path: join(directory, service), signal: closed.signal });
      return Promise.race([once(server, 'listening'), once(server, 'close')]).catch(() => undefined);
    },
    close: () => closed.abort(),
  };
}
