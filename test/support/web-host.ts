import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** A web server at a loopback address of its own. A sandbox's no_proxy covers only 127.0.0.1, so requests for it use the proxy. */
export async function webHost(address, handler = (_, response) => response.end('hello\n')) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handler(request, response);
  });
  await once(server.listen(0, address), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { requests, address, port, entry: `${address}:${port}`, url: `http://${address}:${port}` };
}
