// Runs the command in its arguments behind a proxy that plays both makers' sign-in and model services.
// Start it with no network: the agents' addresses are fixed, and only this proxy may answer for them.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

if (Object.keys(networkInterfaces()).some((name) => name !== 'lo')) throw new Error('there is a network');

const [key, cert, log] = ['key.pem', 'cert.pem', 'requests.jsonl'].map((name) => join(process.env.HOME, name));
const hosts = ['platform.claude.com', 'api.anthropic.com', 'auth.openai.com', 'chatgpt.com', 'us.chatgpt.com'];
const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout ${key} -out ${cert}
  -addext basicConstraints=CA:FALSE -addext subjectAltName=${hosts.map((host) => `DNS:${host}`)}`;
execFileSync('openssl', words.split(/\s+/), { stdio: 'ignore' });

const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.c2ln`;
const grant = (body) => ({
  access_token: jwt({ exp: Math.floor(Date.now() / 1000) + 3600, isRefreshed: body.includes('refresh_token') }),
  id_token: jwt({ 'https://api.openai.com/auth': { chatgpt_account_id: 'account-1' } }),
  refresh_token: 'made-up-refresh-token',
  expires_in: 3600,
  scope: 'user:inference user:profile',
});
const replies = {
  'chatgpt.com/backend-api/wham/accounts/check': () =>
    !process.env.ROUTING_IS_DOWN && {
      accounts: [
        { id: 'account-1', workspace_backend_origin: 'https://us.chatgpt.com', account_routing_override: 'us' },
      ],
    },
  'platform.claude.com/v1/oauth/token': grant,
  'auth.openai.com/oauth/token': grant,
  'auth.openai.com/api/accounts/deviceauth/usercode': () => ({
    device_auth_id: 'd',
    user_code: 'AB-12',
    interval: '1',
  }),
  'auth.openai.com/api/accounts/deviceauth/token': () => ({
    authorization_code: 'code',
    code_challenge: 'challenge',
    code_verifier: 'verifier',
  }),
};

const services = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (request, response) => {
  const { headers, url } = request;
  const address = headers.host + url.split('?')[0];
  const body = await text(request);
  appendFileSync(log, `${JSON.stringify({ address, headers, body })}\n`);
  if (process.env.INTERRUPT_AT && url.includes(process.env.INTERRUPT_AT)) return child.kill('SIGINT');
  const reply = !body.includes('wrong-code') && replies[address]?.(body);
  response.writeHead(reply ? 200 : 401, { 'content-type': 'application/json' }).end(JSON.stringify(reply || {}));
});
const proxy = createServer().on('connect', (_, socket) => {
  socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
  services.emit('connection', socket);
});
await once(proxy.listen(0, '127.0.0.1'), 'listening');

const env = { ...process.env, HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`, REQUESTS_CA_BUNDLE: cert };
const child = spawn(process.argv[2], process.argv.slice(3), { env, stdio: 'inherit' });
const [code] = await once(child, 'exit');
process.exit(code ?? 1);
