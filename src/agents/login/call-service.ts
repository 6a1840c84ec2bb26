import { connectUpstream } from '../../network/upstream.ts';
import { readLimited } from '../../streams/read-limited.ts';

const patienceMs = 30_000;

/** A GET, or with `json` a POST. It takes the gateway's way out, so the site's proxy and authorities hold here too. */
export async function callService(
  url: URL,
  headers: Record<string, string>,
  json?: object,
): Promise<{ status: number | undefined; text: string }> {
  const body = Buffer.from(json ? JSON.stringify(json) : '');
  const send = await connectUpstream(new URL(url.origin));
  const reply = await send({
    method: json ? 'POST' : 'GET',
    path: url.pathname,
    headers: {
      'user-agent': 'codeflower',
      ...headers,
      ...(json && { 'content-type': 'application/json', 'content-length': body.length }),
    },
    body,
    signal: AbortSignal.timeout(patienceMs),
    onConnect: () => undefined,
  });
  return { status: reply.statusCode, text: (await readLimited(reply, 1 << 20)).toString() };
}
