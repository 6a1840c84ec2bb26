import type { Assignment } from '../flow.ts';
import { promptOf, replyOf } from '../prompts/prompts.ts';
import type { CallResult } from '../run-state.ts';
import { Halt, type RunningRun } from '../running-run.ts';
import { readAnswer } from './answer.ts';

export function callUser(running: RunningRun, assignment: Assignment): Promise<CallResult> {
  return awaitAnswer(running, assignment, 'user', assignment.question ?? '', (text) => ({ status: 'done', text }));
}

/** For the conversation that proposed the run. It gets one repair, as an agent does. */
export async function callHost(running: RunningRun, assignment: Assignment): Promise<CallResult> {
  const { spec, steps, mailbox } = running;
  const guidance = mailbox.guidance();
  const prompt = promptOf(assignment, { spec, steps, guidance: guidance.map(({ text }) => text) });
  const request = assignment.reply ? `${prompt}\n\n${replyOf(assignment.reply.text)}` : prompt;
  const read = (text: string): CallResult => {
    mailbox.noteDelivered(guidance.map(({ id }) => id));
    const answer = readAnswer(assignment, text);
    return 'flaw' in answer ? { status: 'stopped', text: answer.flaw } : answer;
  };
  const first = await awaitAnswer(running, assignment, 'host', request, read);
  if (first.status !== 'stopped') return first;
  const second = await awaitAnswer(
    running,
    assignment,
    'host',
    `Your answer was not accepted. ${first.text}\n\n${request}`,
    read,
  );
  if (second.status !== 'stopped') return second;
  throw new Halt('failed', `${assignment.key}: the verdict was still malformed after one repair. ${second.text}`);
}

function awaitAnswer(
  { record, mailbox, halted }: RunningRun,
  { key, step, kind, by, subject }: Assignment,
  waitsFor: 'user' | 'host',
  request: string,
  read: (text: string) => CallResult,
): Promise<CallResult> {
  halted.throwIfAborted();
  record({ type: 'call_started', key, step: step.id, kind, by, subject, waitsFor, request });
  return new Promise((resolve, reject) => {
    const giveUp = (): void => {
      mailbox.await(key, undefined);
      record({ type: 'call_ended', key, status: 'stopped', text: 'The run stopped before an answer came.' });
      reject(halted.reason);
    };
    halted.addEventListener('abort', giveUp);
    mailbox.await(key, (text) => {
      halted.removeEventListener('abort', giveUp);
      const result = read(text);
      record({ type: 'call_ended', key, ...result });
      resolve(result);
    });
  });
}
