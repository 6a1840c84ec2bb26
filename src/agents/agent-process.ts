import split from 'split2';
import type { ProcessExit } from '../guest/protocol/channel.ts';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import type { Channel, GuestProcess } from '../sandbox/channel.ts';
import { readLimited } from '../streams/read-limited.ts';
import { parseJson } from '../text/json.ts';
import { messageOf } from '../text/user-error.ts';
import type { AgentLaunch } from './agent.ts';

/** Longer lines carry a picture or a flood of output, and are skipped. */
const lineLimit = 12 << 20;

const uuidAtEnd = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$/;

export class AgentEndedError extends Error {}

/** An agent that speaks in lines of JSON, with the questions that still wait for its answer. */
export class AgentProcess {
  /** Settles with the reason. */
  readonly ended: Promise<string>;
  onMessage: (message: unknown) => void = () => undefined;
  readonly #process: GuestProcess;
  readonly #waiting = new Map<string, { resolve(value: unknown): void; reject(error: Error): void }>();
  #end: AgentEndedError | undefined;

  constructor(
    { channel, environment, directory, log }: AgentLaunch,
    command: string[],
    variables: Record<string, string>,
  ) {
    const process = channel.spawn({ command, environment: { ...environment, ...variables }, directory, isAgent: true });
    this.#process = process;
    process.stream
      .pipe(split({ maxLength: lineLimit, skipOverflow: true } as split.Options))
      .on('data', (line: string) => {
        try {
          this.onMessage(parseJson(line));
        } catch (error) {
          log('a message of the agent was not understood', { line: line.slice(0, 2_000), error: messageOf(error) });
        }
      });
    this.ended = process.exited.then(describeExit, () => 'the sandbox ended');
    void this.ended.then((reason) => {
      this.#end = new AgentEndedError(reason);
      for (const { reject } of this.#waiting.values()) reject(this.#end);
    });
  }

  send(message: object): void {
    if (this.#process.stream.writable) this.#process.stream.write(`${JSON.stringify(message)}\n`);
  }

  /** Waits for `answer(key, …)`. Rejects if the agent ends first. */
  expect<T>(key: string): Promise<T> {
    const answered = new Promise<unknown>((resolve, reject) => {
      if (this.#end) reject(this.#end);
      else this.#waiting.set(key, { resolve, reject });
    });
    // It may be awaited only after other steps, which then fail first.
    answered.catch(() => undefined);
    return answered as Promise<T>;
  }

  answer(key: string, value: unknown): void {
    const waiter = this.#waiting.get(key);
    this.#waiting.delete(key);
    if (value instanceof Error) waiter?.reject(value);
    else waiter?.resolve(value);
  }
}

function describeExit({ code, signal, stderr }: ProcessExit): string {
  if (signal === 'SIGKILL')
    return "the agent's process was killed (SIGKILL), which most often means that memory ran out";
  const words = stderr.trim().slice(-600);
  return `the agent's process ended with ${signal ?? `status ${code}`}${words && `: ${words}`}`;
}

/** For an agent that keeps each conversation in a file whose name ends in its ID. `pattern` is below its home. */
export async function latestConversationFile(channel: Channel, pattern: string): Promise<string | undefined> {
  const command = ['/bin/sh', '-c', `ls -t ${pattern}`];
  const { stream } = channel.spawn({ command, directory: sandboxPaths.home, environment: { PATH: '/usr/bin:/bin' } });
  const listing = (await readLimited(stream.end(), 1 << 20)).toString();
  return listing.split('\n').flatMap((path) => uuidAtEnd.exec(path)?.[1] ?? [])[0];
}
