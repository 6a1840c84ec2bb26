import { type ClientHttp2Session, type ClientHttp2Stream, connect } from 'node:http2';
import type { Duplex, Readable } from 'node:stream';
import * as z from 'zod/mini';
import {
  type Commands,
  commandsSchema,
  type Database,
  type GuestRequests,
  type Hello,
  helloSchema,
  listingSchema,
  type Preparation,
  type ProcessExit,
  type ProcessRequest,
  processExitSchema,
} from '../schema/channel.ts';
import { readLimited } from '../schema/read-limited.ts';
import { connectionOver } from './connection.ts';
import type { RunningSandbox } from './engine.ts';

const replyLimit = 4 << 20;
const spareStreams = 2;
const connectionLimit = 256;

export interface GuestProcess {
  /** Its standard input and output. */
  stream: Duplex;
  /** Rejects if the sandbox goes first. */
  exited: Promise<ProcessExit>;
}

/** The host's end of the one channel into a sandbox. The host opens every stream, and trusts no reply. */
export class Channel {
  readonly #session: ClientHttp2Session;
  #processCount = 0;

  constructor({ stdin, stdout }: Pick<RunningSandbox, 'stdin' | 'stdout'>) {
    this.#session = connect('http://guest', {
      createConnection: () => connectionOver(stdin, stdout),
      settings: { initialWindowSize: 1 << 20, enablePush: false },
      maxSessionMemory: 256,
    });
    // A broken channel shows as failed calls, and as the sandbox's exit.
    this.#session.on('error', ignore).on('connect', () => this.#session.setLocalWindowSize(4 << 20));
    stdout.on('end', () => this.close());
  }

  hello(): Promise<Hello> {
    return this.#call('hello', { umask: process.umask() }, helloSchema);
  }

  prepare(preparation: Preparation): Promise<void> {
    return this.#order('prepare', preparation);
  }

  remove(path: string): Promise<void> {
    return this.#order('remove', { path });
  }

  list(directory: string): Promise<string[]> {
    return this.#call('list', { directory }, listingSchema);
  }

  read(path: string, limit: number): Promise<Buffer> {
    return this.#exchange('read', { path, limit }, limit);
  }

  async spawn(request: ProcessRequest): Promise<GuestProcess> {
    const id = ++this.#processCount;
    await this.#order('announce', { id, ...request });
    const stream = this.#open(`process/${id}`);
    const exited = this.#call('wait', { id }, processExitSchema);
    exited.catch(ignore);
    return { stream, exited };
  }

  killAgent(): Promise<void> {
    return this.#order('killAgent', {});
  }

  freeze(isFrozen: boolean): Promise<void> {
    return this.#order('freeze', { isFrozen });
  }

  commands(): Promise<Commands> {
    return this.#call('commands', {}, commandsSchema);
  }

  /** Those of the folders in which a small file finds no room. */
  findFull(directories: string[]): Promise<string[]> {
    return this.#call('findFull', { directories }, listingSchema);
  }

  restoreDatabase(database: Database): Promise<void> {
    return this.#order('restoreDatabase', database);
  }

  copyDatabase(database: Database): Promise<void> {
    return this.#order('copyDatabase', database);
  }

  queryNumber(path: string, query: string): Promise<number> {
    return this.#call('queryNumber', { path, query }, z.number());
  }

  /** Hands over each connection that something in the sandbox makes to the guest's port. */
  accept(onConnection: (connection: Duplex) => void): void {
    let waiting = 0;
    let open = 0;
    const offer = (): void => {
      while (waiting < spareStreams && open < connectionLimit && !this.#session.destroyed && !this.#session.closed) {
        waiting++;
        const stream = this.#open('accept').on('response', () => {
          waiting--;
          open++;
          stream.on('close', () => {
            open--;
            offer();
          });
          onConnection(stream);
          offer();
        });
      }
    };
    offer();
  }

  close(): void {
    this.#session.destroy();
  }

  async #order<Name extends keyof GuestRequests>(name: Name, request: GuestRequests[Name]): Promise<void> {
    await this.#exchange(name, request, replyLimit);
  }

  async #call<Name extends keyof GuestRequests, Reply>(
    name: Name,
    request: GuestRequests[Name],
    schema: z.ZodMiniType<Reply>,
  ): Promise<Reply> {
    return schema.parse(JSON.parse((await this.#exchange(name, request, replyLimit)).toString()));
  }

  async #exchange(name: keyof GuestRequests, request: object, limit: number): Promise<Buffer> {
    const stream = this.#open(name);
    const status = await new Promise((resolve) => {
      stream.on('response', (headers) => resolve(headers[':status'])).on('close', () => resolve(undefined));
      stream.end(JSON.stringify(request));
    });
    if (status === undefined) throw new Error('the sandbox has ended');
    const body = await readLimited(stream as Readable, status === 200 ? limit : replyLimit);
    if (status !== 200) throw new Error(body.toString());
    return body;
  }

  #open(path: string): ClientHttp2Stream {
    return this.#session.request({ ':method': 'POST', ':path': `/${path}` }).on('error', ignore);
  }
}

function ignore(): void {}
