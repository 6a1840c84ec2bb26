import { EventEmitter } from 'node:events';
import type { ServerResponse } from 'node:http';
import { stripVTControlCharacters } from 'node:util';
import { UserError } from '../../src/text/user-error.ts';
import type { ModelRequest, Step } from '../../test/support/scripted-model.ts';
import { type Entry, modelRole, newEntries, type OfferedTool, readTranscript } from './transcript.ts';

export interface Request {
  number: number;
  conversation: number;
  model: string | undefined;
  entries: Entry[];
  tools: OfferedTool[];
  /** The answered request that this one goes on from. */
  previous: Request | undefined;
  /** A request is `dropped` when the agent or the gateway stops waiting for it. */
  state: 'waiting' | 'answered' | 'dropped';
  isShown: boolean;
  answer(step: Step): void;
}

/** The agents' requests, each held open until the player answers it. */
export class Requests extends EventEmitter<{ request: [] }> {
  readonly #all: Request[] = [];
  #conversationCount = 0;

  get waiting(): Request[] {
    return this.#all.filter(({ state }) => state === 'waiting');
  }

  add(incoming: ModelRequest, response: ServerResponse): void {
    const { entries, tools } = readTranscript(incoming.body);
    const previous = this.#previousOf(entries);
    // A subagent can begin with a copy of its parent's conversation.
    const isFork = this.#all.some((other) => other.previous === previous && other.state !== 'dropped');
    const request: Request = {
      number: this.#all.length + 1,
      conversation: previous && !isFork ? previous.conversation : ++this.#conversationCount,
      model: incoming.body.model,
      entries,
      tools,
      previous,
      state: 'waiting',
      isShown: false,
      answer(step) {
        if (request.state !== 'waiting')
          throw new UserError(`Request ${request.number} was ${request.state} already. "next" shows what waits.`);
        request.state = 'answered';
        step(incoming, response);
      },
    };
    response.on('close', () => {
      if (request.state === 'waiting') request.state = 'dropped';
    });
    this.#all.push(request);
    this.emit('request');
  }

  /** Without a number it is the only one that waits, so that no reply goes to the wrong agent. */
  find(number: number | undefined): Request {
    const [request, ...others] =
      number === undefined ? this.waiting.filter(({ isShown }) => isShown) : this.#all.slice(number - 1, number);
    if (request && others.length === 0) return request;
    const problem = request ? 'Several requests wait. Put the number of one first.' : 'There is no such request.';
    throw new UserError(`${problem} ${this.#waitingLine()}`);
  }

  /** What is new in each request that has not been shown yet, and which ones wait. */
  takeNews(): string {
    const unshown = this.waiting.filter(({ isShown }) => !isShown);
    for (const request of unshown) request.isShown = true;
    return [...unshown.map((request) => describe(request, request.previous)), this.#waitingLine()].join('\n\n');
  }

  #waitingLine(): string {
    const names = this.waiting.map(({ number, conversation }) => `${number} (conversation ${conversation})`);
    return names.length > 0 ? `Waiting for a reply: ${names.join(', ')}.` : 'No request waits yet.';
  }

  /** The agents name their conversations in different ways, so this goes by what two requests have in common. */
  #previousOf(entries: Entry[]): Request | undefined {
    if (!entries.some(({ role }) => role === modelRole)) return undefined;
    const distanceTo = (other: Request): number => newEntries(entries, other.entries).length;
    const [nearest] = this.#all
      .filter(({ state }) => state === 'answered')
      .map((other) => ({ other, distance: distanceTo(other) }))
      .sort((a, b) => a.distance - b.distance || b.other.number - a.other.number);
    return nearest?.other;
  }
}

/** Leaves out what `since` had, and then also the player's own replies. */
export function describe({ number, conversation, model, entries, tools }: Request, since?: Request): string {
  const news = since ? newEntries(entries, since.entries).filter(({ role }) => role !== modelRole) : entries;
  const newTools = tools.filter(({ name }) => !since?.tools.some((old) => old.name === name));
  const lines = [
    `=== Request ${number}, conversation ${conversation}, ${since ? `after request ${since.number}` : `for ${model}`} ===`,
    ...news.map(({ role, text }) => `--- ${role} ---\n${text}`),
    ...(newTools.length > 0 ? [`--- tools ---\n${newTools.map(({ name }) => name).join(', ')}`] : []),
  ];
  return stripVTControlCharacters(lines.join('\n'));
}
