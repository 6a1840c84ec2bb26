import * as z from 'zod/mini';
import { connectUpstream } from '../../network/upstream.ts';
import { readLimited } from '../../streams/read-limited.ts';
import { parseJson } from '../../text/json.ts';

const patienceMs = 30_000;

const expirySchema = z.object({ exp: z.number() });

/** A GET, or with `json` a POST. It connects as the gateway does, so the machine's proxy and certificate authorities apply. */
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

/** Undefined for a token that is not a JWT. The signature is for the service to check. */
export function claimsOf(token: string): unknown {
  return parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
}

export function expiryOf(token: string): number | undefined {
  const claims = expirySchema.safeParse(claimsOf(token)).data;
  return claims && claims.exp * 1000;
}
