import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { sandboxPaths } from '../schema/sandbox-paths.ts';
import type { Mount } from './engine.ts';

const longestSocketPath = 100;

export interface ProxySocket {
  mount: Mount;
  close(): void;
}

/** A way out that is several times as fast as the channel. Without it, or where it does not cross, the guest takes the channel. */
export async function openProxySocket(
  scratch: string,
  onConnection: (connection: Duplex) => void,
): Promise<ProxySocket | undefined> {
  const directory = join(scratch, 'proxy');
  const path = join(directory, 'socket');
  if (process.platform !== 'linux' || Buffer.byteLength(path) > longestSocketPath) return undefined;
  mkdirSync(directory);
  const server = createServer({ allowHalfOpen: true, highWaterMark: 1 << 20 }, onConnection);
  server.maxConnections = 512;
  const listening = await once(server.listen(path), 'listening').catch(() => undefined);
  return (
    listening && {
      mount: { source: directory, target: sandboxPaths.proxy, writable: false },
      close: () => server.close(),
    }
  );
}
