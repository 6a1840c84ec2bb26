import { once } from 'node:events';
import { statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { homedir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadConfig } from '../../config/config.ts';
import { currentHolder, tryLease } from '../../store/lease.ts';
import { writeRecord } from '../../store/record.ts';
import { liveAddress, serverFolder } from '../../work/page-address.ts';
import { requestHandler } from './handle.ts';

const idleMs = 60 * 60_000;

/** The web page's server. It ends when nobody has used it for an hour, or when its folder is removed. */
export async function serve(configFlag: string | undefined): Promise<void> {
  const folder = serverFolder(await loadConfig(configFlag));
  const attempt = tryLease(folder.lease);
  if ('holder' in attempt) {
    // Whoever started this process takes its end for a failure, unless the other server is ready by then.
    while (currentHolder(folder.lease) && !liveAddress(folder)) await sleep(10);
    return;
  }
  // The folder that it was started in may be removed.
  process.chdir(homedir());
  // Never the port of the last server: another user may have served a page there, which the browser still keeps.
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = { pid: process.pid, port: (server.address() as AddressInfo).port };
  let usedAt = 0;
  const onUse = (): void => {
    usedAt = Date.now();
  };
  server.on('request', requestHandler({ folder, address, onUse, config: () => loadConfig(configFlag) }));
  writeRecord(folder.address, address);
  for (; attempt.lease.isHeld(); await sleep(2_000)) {
    const linkedAt = statSync(folder.address, { throwIfNoEntry: false })?.mtimeMs;
    if (linkedAt === undefined || Date.now() - Math.max(usedAt, linkedAt) > idleMs) break;
  }
  attempt.lease.release();
}
