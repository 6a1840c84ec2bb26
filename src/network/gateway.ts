import { timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { readLimited, TooLargeError } from '../schema/read-limited.ts';
import { messageOf } from '../schema/user-error.ts';
import { closedRequest, OutreachError } from './closed-request.ts';
import { type Relay, relay, replyWithError } from './relay.ts';

const bodyLimit = 64 << 20;
const credentialHeaders = ['authorization', 'x-api-key'];
const droppedHeaders =
  /^(host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|cookie|proxy-.*|(x-)?forwarded.*|x-(http-)?method.*|x-(original|rewrite)-url)$/;

export interface Routes {
  /** Paths that take a POST and run the model. */
  inference: string[];
  /** "METHOD /path" of the calls that serve those, such as counting tokens. They may fail without harm. */
  auxiliary: string[];
}

export interface GatewayOptions extends Relay {
  routes: Routes;
  /** What the sandbox has in place of the secret. */
  placeholder: string;
  /** The service must then not be a way to the network either. */
  isIsolated?: boolean;
  onRefused(request: string): void;
}

/** The sandbox's only way to the credential: this task's placeholder, on a path that inference needs. */
export function gateway(
  options: GatewayOptions,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  return async (request, response) => {
    const { method = '', url = '' } = request;
    const sign = signerFor(request.headers, options.placeholder);
    if (!sign) return replyWithError(response, 401, "This is not the task's placeholder.");
    const [path = ''] = url.split('?');
    const isInference = method === 'POST' && options.routes.inference.includes(path);
    if (!isInference && !options.routes.auxiliary.includes(`${method} ${path}`)) {
      options.onRefused(`${method} ${path.slice(0, 200)}`);
      return replyWithError(response, 404, 'The codeflower gateway forwards only requests for inference.');
    }
    try {
      const given = await readLimited(request, bodyLimit);
      const body = options.isIsolated ? closedRequest(given) : given;
      const headersWith = (secret: string): OutgoingHttpHeaders => ({ ...sign(secret), 'content-length': body.length });
      await relay({ method, path: url, headersWith, body, isInference }, response, options);
    } catch (error) {
      replyWithError(
        response,
        error instanceof TooLargeError ? 413 : error instanceof OutreachError ? 403 : 502,
        messageOf(error),
      );
    }
  };
}

export function isSameSecret(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** The secret goes in the header, and the form, in which the placeholder came. Undefined if it did not come. */
function signerFor(
  given: IncomingHttpHeaders,
  placeholder: string,
): ((secret: string) => OutgoingHttpHeaders) | undefined {
  const places = credentialHeaders.flatMap((name) => {
    const [, scheme = '', token = ''] = /^(Bearer )?(.*)$/.exec(String(given[name] ?? '')) ?? [];
    return isSameSecret(token, placeholder) ? [{ name, scheme }] : [];
  });
  if (places.length === 0) return undefined;
  const kept = Object.entries(given).filter(
    ([name]) => !droppedHeaders.test(name) && !credentialHeaders.includes(name),
  );
  // The meter reads the reply, so it must not be compressed.
  return (secret) =>
    Object.fromEntries([
      ...kept,
      ...places.map(({ name, scheme }) => [name, scheme + secret]),
      ['accept-encoding', 'identity'],
    ]);
}
