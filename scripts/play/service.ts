import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { messageOf } from '../../src/text/user-error.ts';
import { httpError, type Step, startScriptedModel } from '../../test/support/scripted-model.ts';
import { prepareFolder } from './folder.ts';
import { makeMove, movesHelp } from './moves.ts';
import { listenForOrders, type Order } from './remote.ts';
import { Requests } from './requests.ts';

/** Plays the model until it is told to stop. In the background it takes orders, and otherwise typed lines. */
export async function serve(folder: string, isInBackground: boolean): Promise<void> {
  const requests = new Requests();
  const model = await startScriptedModel();
  const hold: Step = (request, response) => {
    model.steps.push(hold);
    try {
      requests.add(request, response);
    } catch (error) {
      const message = `scripts/play/transcript.ts cannot read this request: ${messageOf(error)}`;
      httpError(400, { type: 'invalid_request_error', message })(request, response);
    }
  };
  model.steps.push(hold);
  const greeting = `${prepareFolder(folder, model.url)}\n\n${movesHelp}`;
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
  const stopListening = await listenForOrders(folder, async (order) => {
    if (order.line !== 'stop') return obey(requests, order, stop.signal);
    stop.abort();
    return 'The model is stopped. Tasks that still run are not: cancel them.';
  });
  if (isInBackground) {
    process.send?.(greeting);
    await once(stop.signal, 'abort');
  } else {
    console.log(`${greeting} End those with a line ".". Ctrl+D stops.`);
    await readMoves(requests, stop.signal);
  }
  stopListening();
  await model.close();
}

async function obey(requests: Requests, { line, waitMs }: Order, stopped: AbortSignal): Promise<string> {
  const text = makeMove(requests, line);
  if (text !== undefined) return text;
  // After a reply, any request that waits is work to do. "next" asks for one that is new.
  if (!requests.waiting.some(({ isShown }) => !isShown || line !== 'next')) {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), waitMs);
    await once(requests, 'request', { signal: AbortSignal.any([stopped, late.signal]) }).catch(() => undefined);
    clearTimeout(timer);
  }
  return requests.takeNews();
}

async function readMoves(requests: Requests, signal: AbortSignal): Promise<void> {
  const lines = createInterface({ input: process.stdin, output: process.stdout, prompt: 'model> ', signal });
  const print = (text: string): void => {
    console.log(`\n${text}`);
    lines.prompt(true);
  };
  const printNews = (): void => print(requests.takeNews());
  requests.on('request', printNews);
  lines.prompt();
  let block: string[] | undefined;
  for await (const line of lines) {
    if (block && line !== '.') block.push(line);
    else if (!block && line.endsWith(' -')) block = [line.slice(0, -2)];
    else {
      try {
        print(makeMove(requests, block?.join('\n') ?? line) ?? requests.takeNews());
      } catch (error) {
        print(messageOf(error));
      }
      block = undefined;
    }
  }
  requests.off('request', printNews);
}
