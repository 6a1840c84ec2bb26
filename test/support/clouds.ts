import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { EventStreamCodec } from '@smithy/eventstream-codec';
import { onTestFinished } from 'vitest';

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (words) => Buffer.from(words),
);

export function frame(headers, payload) {
  const typed = Object.entries(headers).map(([name, value]) => [name, { type: 'string', value }]);
  return Buffer.from(codec.encode({ headers: Object.fromEntries(typed), body: Buffer.from(JSON.stringify(payload)) }));
}

export function eventFrame(json) {
  return frame({ ':message-type': 'event', ':event-type': 'chunk' }, { bytes: Buffer.from(json).toString('base64') });
}

/**
 * Bedrock's and Vertex's interfaces, in front of a scripted model.
 * `intercept(request, response)` may answer first, and then returns a true value.
 */
export async function startClaudeCloud() {
  const cloud = { url: '', modelUrl: '', requests: [], intercept: () => false };
  const server = createServer(async (incoming, response) => {
    const request = { path: incoming.url, headers: incoming.headers, body: await text(incoming) };
    cloud.requests.push(request);
    if (cloud.intercept(request, response)) return;
    const [, model, action] = /\/models?\/(.*)[/:]([\w-]+)$/.exec(request.path);
    const body = JSON.stringify({ ...JSON.parse(request.body), model, stream: /stream/.test(action) });
    const reply = await fetch(`${cloud.modelUrl}/v1/messages`, { method: 'POST', body });
    const answer = await reply.text();
    if (action !== 'invoke-with-response-stream' || !reply.ok)
      return response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') }).end(answer);
    response.writeHead(200, { 'content-type': 'application/vnd.amazon.eventstream' });
    response.end(Buffer.concat(answer.match(/(?<=^data: ).*/gm).map(eventFrame)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  cloud.url = `http://127.0.0.1:${server.address().port}`;
  return cloud;
}

/** Signature Version 4, worked out here from its definition, so that the product's library does not judge itself. */
export function isSigned({ path, headers, body }, secretKey) {
  const form = /^AWS4-HMAC-SHA256 Credential=\w+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)$/;
  const [, scope, names, signature] = form.exec(headers.authorization) ?? [];
  if (!scope) return false;
  const hash = (data) => createHash('sha256').update(data).digest('hex');
  const hmac = (key, data) => createHmac('sha256', key).update(data).digest();
  const signed = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const encodedAgain = path.split('/').map(encodeURIComponent).join('/');
  const canonical = ['POST', encodedAgain, '', signed.join(''), names, hash(body)].join('\n');
  const statement = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hash(canonical)].join('\n');
  return hmac(scope.split('/').reduce(hmac, `AWS4${secretKey}`), statement).toString('hex') === signature;
}
