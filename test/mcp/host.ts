import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, onTestFinished } from 'vitest';
import { currentHolder } from '../../src/store/lease.ts';
import { builtCommand, testCache } from '../support/built-command.ts';

export const approve = () => ({ action: 'accept', content: { approve: true } });

const changing = /propose_run|start_run|steer_run|control_run|claim_step|submit_step|apply_handoff/;

export function environmentOf(user) {
  return { PATH: process.env.PATH, HOME: user.home, TMPDIR: user.path('tmp'), CODEFLOWER_CACHE: testCache };
}

/** The official client on `codeflower mcp`. `person` answers its forms; without one, it has no forms. */
export async function connect(user, person = undefined, launch = {}) {
  const client = new Client({ name: 'test', version: '1' }, { capabilities: person ? { elicitation: {} } : {} });
  const forms: string[] = [];
  if (person)
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => {
      forms.push(params.message);
      return person(mcpReq.signal);
    });
  const transport = new StdioClientTransport({
    ...{ command: process.execPath, args: [builtCommand, 'mcp'], cwd: user.repository, env: environmentOf(user) },
    ...launch,
  });
  await client.connect(transport);
  onTestFinished(async () => {
    await client.close();
    for (const directory of user.tasks().filter((each) => currentHolder(`${each}/lease`)))
      await user.start(['cancel', directory]).ended;
  });
  const send = (name: string, given = {}) =>
    client.callTool(
      {
        name: `codeflower_${name}`,
        arguments: { ...(changing.test(name) && { operationId: randomUUID() }), ...given },
      },
      { timeout: 200_000 },
    );
  const call = async (name: string, given = {}) => {
    const { isError, content, structuredContent } = await send(name, given);
    expect(isError, content[0].text).toBeFalsy();
    return { ...structuredContent, text: content[0].text };
  };
  return {
    ...{ client, forms, call, pid: transport.pid },
    async refusal(name: string, given = {}): Promise<string> {
      const { isError, content } = await send(name, given);
      expect(isError, content[0].text).toBe(true);
      return content[0].text;
    },
    /** Proposes and starts. Returns the ID of the run or task. */
    async begin(request): Promise<string> {
      const { id, revision } = await call('propose_run', request);
      const started = await call('start_run', { id, revision });
      expect(started.state).toBe('started');
      return started.runId;
    },
    /** Follows as a host's model is told to. */
    async follow(id: string, phase = 'ended') {
      let status = await call('get_run', { id });
      while (status.phase !== phase && status.phase !== 'ended')
        status = await call('get_run', { id, waitSeconds: 25, after: status.version });
      expect(status.phase, status.text).toBe(phase);
      return status;
    },
  };
}

/** The folders in which anything has run. */
export function begun(user): string[] {
  return user.tasks().filter((directory) => existsSync(`${directory}/journal`));
}

/** A run that starts no agent, and waits for its user. */
export function question(goal = 'Choose a colour.') {
  return { plan: { goal, participants: {}, steps: [{ kind: 'ask', instructions: 'Which colour?' }] } };
}
