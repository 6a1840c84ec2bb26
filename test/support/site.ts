import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A name that only the site's proxy answers for. */
export const outsideHost = 'outside.invalid';

/**
 * A site that inspects TLS: an authority of its own, and a proxy, plain or over TLS, that answers every tunnel itself.
 * `files` maps a path to its content.
 */
export async function startSite(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'codeflower-site-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const certify = (name, words) =>
    execFileSync(
      'openssl',
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${words}`.split(
        ' ',
      ),
      { cwd: folder, stdio: 'pipe' },
    );
  certify('authority', '-addext keyUsage=keyCertSign');
  const names = `subjectAltName=DNS:${outsideHost},IP:127.0.0.1,IP:127.0.0.2`;
  certify('server', `-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE -addext ${names}`);
  const identity = { key: readFileSync(join(folder, 'server.key')), cert: readFileSync(join(folder, 'server.pem')) };

  const [tunnels, paths] = [[], []];
  const server = createTlsServer(identity, ({ url }, response) => {
    paths.push(url);
    response.writeHead(url in files ? 200 : 404).end(files[url]);
  });
  const proxies = [createServer(), createTlsServer(identity)].map((proxy) =>
    proxy.on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
      server.emit('connection', socket);
    }),
  );
  const listen = async (listener, address) => {
    await once(listener.listen(0, address), 'listening');
    onTestFinished(() => listener.close().closeAllConnections());
    return `${address}:${listener.address().port}`;
  };
  return {
    folder,
    tunnels,
    paths,
    bundle: join(folder, 'authority.pem'),
    direct: await listen(server, '127.0.0.2'),
    proxy: `http://${await listen(proxies[0], '127.0.0.1')}`,
    tlsProxy: `https://${await listen(proxies[1], '127.0.0.1')}`,
  };
}
