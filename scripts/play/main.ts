import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, openSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { parseDuration } from '../../src/request/quantities.ts';
import { messageOf, UserError } from '../../src/text/user-error.ts';
import { movesHelp } from './moves.ts';
import { isPlayed, sendOrder } from './remote.ts';
import { serve } from './service.ts';

const reader = new Command('npm run play --')
  .description("Take the model's part in real tasks. With no words it reads moves from the terminal.")
  .argument('[words...]', '"start" in the background, one move, or "stop"')
  .option('--folder <path>', 'where its config and tasks are kept (default: demo-results/play)')
  .option('--wait <time>', 'how long a move waits for the next request, up to 4m', '10s')
  .passThroughOptions()
  .addHelpText('after', `\nMoves:\n${movesHelp}`)
  .parse();
const flags = reader.opts<{ folder?: string; wait: string }>();
// npm runs a script in the package's folder, and says where it was called from.
const folder = flags.folder ? resolve(process.env.INIT_CWD ?? '', flags.folder) : resolve('demo-results', 'play');

try {
  await play(reader.args.join(' '));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}

async function play(typed: string): Promise<void> {
  if (typed !== '' && typed !== 'start') {
    const line = reader.args.at(-1) === '-' ? typed.slice(0, -1) + (await text(process.stdin)) : typed;
    // fetch gives up on an answer after five minutes.
    const waitMs = Math.min(parseDuration('--wait', flags.wait), 240_000);
    return console.log(await sendOrder(folder, { line, waitMs }));
  }
  if (await isPlayed(folder))
    throw new UserError(`A model is played in ${folder} already. End it with "stop", or give another --folder.`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (typed === 'start') return console.log(await startInBackground());
  return serve(folder, process.env.CODEFLOWER_PLAY_IN_BACKGROUND === '1');
}

async function startInBackground(): Promise<string> {
  const log = join(folder, 'play.log');
  const child = fork(fileURLToPath(import.meta.url), ['--folder', folder], {
    detached: true,
    env: { ...process.env, CODEFLOWER_PLAY_IN_BACKGROUND: '1' },
    stdio: ['ignore', 'ignore', openSync(log, 'w'), 'ipc'],
  });
  const [greeting] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
  if (typeof greeting !== 'string') throw new UserError(`The model did not start. See ${log}.`);
  child.disconnect();
  child.unref();
  return `${greeting}\nGive each move as: npm run -s play -- MOVE. The move "stop" ends the model.`;
}
