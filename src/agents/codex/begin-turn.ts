import type { Turn } from '../agent.ts';
import type { Rpc } from '../json-rpc.ts';

/** Codex compacts a long history before a turn, and would cut a long injected message before the model saw it. */
const injectLimit = 100_000;
/** It refuses an input of more than 2^20 characters. */
const inputLimit = 1_000_000;

/** An active goal starts a turn by itself. Any other turn is started with its message. */
export async function beginTurn(rpc: Rpc, threadId: string, { goal, message }: Turn): Promise<void> {
  const inject = (text: string): unknown =>
    text &&
    rpc.call('thread/inject_items', {
      threadId,
      items: [{ type: 'message', role: 'user', content: [{ type: 'input_text', text }] }],
    });
  const setGoal = (status: string): Promise<unknown> =>
    rpc.call('thread/goal/set', { threadId, objective: goal, status });
  if (goal !== undefined && message.length < injectLimit) {
    await inject(message);
    await setGoal('active');
    return;
  }
  await (goal === undefined ? rpc.call('thread/goal/clear', { threadId }) : setGoal('paused'));
  const text = [message, goal].filter(Boolean).join('\n\n');
  const cut = text.length > inputLimit ? text.indexOf('\n', text.length - inputLimit) + 1 : 0;
  await inject(text.slice(0, cut));
  await rpc.call('turn/start', { threadId, input: [{ type: 'text', text: text.slice(cut) }] });
}
