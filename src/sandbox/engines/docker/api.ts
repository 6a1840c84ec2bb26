import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { type Duplex, pipeline, Readable } from 'node:stream';
import * as z from 'zod/mini';
import { plainAgent } from '../../../network/upstream.ts';
import { readLimited } from '../../../streams/read-limited.ts';
import { parseJson } from '../../../text/json.ts';
import type { Endpoint } from './endpoint.ts';

const answerLimit = 4 << 20;
const problemSchema = z.object({ message: z.string() });

interface CallOptions {
  query?: Record<string, string>;
  headers?: Record<string, string>;
  /** A stream is sent as it is, and anything else as JSON. */
  body?: Readable | object;
  signal?: AbortSignal;
}

/** The daemon has answered, with an error. */
export class DaemonError extends Error {
  readonly status: number | undefined;

  constructor(status: number | undefined, text: string) {
    super((problemSchema.safeParse(parseJson(text)).data?.message ?? `status ${status}: ${text.slice(0, 200)}`).trim());
    this.status = status;
  }
}

/** Docker's Engine API over plain HTTP. dockerode would load SSH and gRPC at every start, which a local daemon never needs. */
export class DockerApi {
  readonly #endpoint: Endpoint;
  readonly #agent = plainAgent();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** The whole answer, as JSON. */
  async call(method: string, path: string, options: CallOptions = {}): Promise<unknown> {
    return parseJson(await textOf(await this.stream(method, path, options)));
  }

  /** Settles as soon as the daemon has begun to answer. */
  async stream(method: string, path: string, options: CallOptions = {}): Promise<Readable> {
    const [response] = (await once(this.#send(method, path, options), 'response')) as [IncomingMessage];
    if ((response.statusCode ?? 500) >= 300) throw await errorOf(response);
    return response;
  }

  /** The connection itself, once the daemon has turned it into a plain stream. */
  upgrade(path: string, query: Record<string, string>): Promise<Duplex> {
    return new Promise((resolve, reject) => {
      this.#send('POST', path, { query, headers: { connection: 'Upgrade', upgrade: 'tcp' } })
        .on('error', reject)
        .on('response', (response) => errorOf(response).then(reject, reject))
        .on('upgrade', (_, socket, head) => {
          socket.unshift(head);
          resolve(socket);
        });
    });
  }

  #send(method: string, path: string, { query, headers, body, signal }: CallOptions): ClientRequest {
    const target = query ? `${path}?${new URLSearchParams(query)}` : path;
    const sent = request({ ...this.#endpoint, method, path: target, headers, agent: this.#agent, signal });
    // A failure shows in the response, or in the wait for it.
    const ignore = (): void => undefined;
    if (body instanceof Readable) pipeline(body, sent, ignore);
    else if (body) sent.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    else sent.end();
    return sent.on('error', ignore);
  }
}

async function errorOf(response: IncomingMessage): Promise<DaemonError> {
  return new DaemonError(response.statusCode, await textOf(response));
}

async function textOf(response: Readable): Promise<string> {
  return (await readLimited(response, answerLimit)).toString();
}
