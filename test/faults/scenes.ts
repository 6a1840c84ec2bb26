import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { sandboxPaths } from '../../src/paths/sandbox-paths.ts';
import { serverSentEvents } from '../support/model-replies.ts';
import { httpError, run } from '../support/scripted-model.ts';
import { processesWith, readEvents } from '../support/task.ts';

/** Only the conversation itself holds this output, so a later request that has it is from the same one. */
export const remember = run('echo token-$((6 * 7))');
export const memory = 'token-42';

export function times(count, step) {
  return Array.from({ length: count }, () => step);
}

export function usageLimit(seconds) {
  return (request, response) => {
    const reset = Math.ceil(Date.now() / 1000) + seconds;
    const step =
      request.api === 'messages'
        ? httpError(
            429,
            { type: 'rate_limit_error', message: 'The limit is reached.' },
            { 'anthropic-ratelimit-unified-status': 'rejected', 'anthropic-ratelimit-unified-reset': reset },
          )
        : httpError(429, { type: 'usage_limit_reached', message: 'The limit is reached.', resets_at: reset });
    step(request, response);
  };
}

/** Sends the start of a reply, and leaves the rest to `then`. */
export function halfReply(then) {
  return (request, response) => {
    const events = serverSentEvents(request.api, request.body.model, { text: 'Half of a sen' });
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .write(events.slice(0, 3).join(''), () => then(response));
  };
}

export function overflow(request, response) {
  const error = {
    type: 'invalid_request_error',
    code: 'context_length_exceeded',
    message: 'prompt is too long: 1250000 tokens > 200000 maximum',
  };
  if (request.api === 'messages') return httpError(400, error)(request, response);
  const event = { type: 'response.failed', response: { id: 'r', status: 'failed', error } };
  return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${JSON.stringify(event)}\n\n`);
}

/** Answers with `fault` for as long as the request is from the first conversation. */
export function whileRemembered(user, fault) {
  const step = (request, response) => {
    if (request.text.includes('which is lost')) return user.model.steps.shift()(request, response);
    user.model.steps.unshift(step);
    return fault(request, response);
  };
  return step;
}

export function until(condition) {
  return vi.waitFor(() => expect(condition()).toBeTruthy(), { timeout: 90_000, interval: 50 });
}

export function untilEvent(user, matches) {
  return until(() => user.tasks().some((directory) => readEvents(directory).some(matches)));
}

/** Where the agents keep a conversation, in their home. */
export const historyNames = ['.claude/projects', '.codex/sessions', 'opencode.db'];

/**
 * The record of a finished command that each agent replays. Codex and OpenCode also store the output earlier, while the
 * command runs or as an event, and a resumed conversation leaves that out.
 */
const replayedMemory = new RegExp(
  `("tool_result".*|_call_output".*|"status":"completed","input":\\{[^}]*\\},"output":")${memory}`,
);

/**
 * Until the journal and the agent's history both hold `memory`. An agent writes a moment after it has spoken.
 * OpenCode's database is in the sandbox and is copied to the home later, which matters only if the sandbox is lost.
 */
export async function untilRecorded(user, { keepsSandbox = false } = {}) {
  await untilEvent(user, ({ type, output }) => type === 'tool_ended' && output.includes(memory));
  const places = historyNames.map((name) => join(user.tasks()[0], 'home', name));
  if (keepsSandbox) places.push(...liveDatabase(user));
  await until(() => places.some(holdsMemory));
}

/** OpenCode passes a message on only once it is in its database. The other agents queue it as they read it. */
export function untilQueued(user, text) {
  const files = liveDatabase(user).filter(existsSync);
  return until(() => files.length === 0 || files.some((file) => readFileSync(file).includes(text)));
}

/** Holds `step` back until the conversation would outlast its sandbox. */
export function onceRecorded(user, step) {
  return (request, response) => untilRecorded(user).then(() => step(request, response));
}

/** The host's pids of this user's sandbox processes whose command line matches. */
export function pidsOf(user, pattern) {
  return processesWith(user.home)
    .filter((pid) => pattern.test(commandLine(pid)))
    .map(Number);
}

/** `pause` answers when the supervisor has taken the request, and the guest stops the processes a moment later. */
export function untilFrozen(user) {
  return until(() => /^State:\tT/m.test(readFileSync(`/proc/${pidsOf(user, agentProcess)[0]}/status`, 'utf8')));
}

export const agentProcess = /^\/kit\/agent\/(claude|bin\/opencode|vendor\/.*\/bin\/codex) /;
export const guestProcess = /^\/kit\/runtime\/.* --serve/;

function liveDatabase(user) {
  const live = `/proc/${pidsOf(user, agentProcess)[0]}/root${sandboxPaths.localState}/opencode.db`;
  return [live, `${live}-wal`];
}

function holdsMemory(path) {
  try {
    return replayedMemory.test(readFileSync(path, 'latin1'));
  } catch ({ code }) {
    return code === 'EISDIR' && readdirSync(path).some((name) => holdsMemory(join(path, name)));
  }
}

function commandLine(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
  } catch {
    return '';
  }
}
