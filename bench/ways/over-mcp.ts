import { randomUUID } from 'node:crypto';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import * as z from 'zod/mini';
import { builtCommand } from '../../test/support/built-command.ts';
import type { BenchUser } from '../user.ts';

const replySchema = z.partial(
  z.object({
    id: z.string(),
    revision: z.int(),
    runId: z.string(),
    phase: z.string(),
    version: z.unknown(),
    outcome: z.string(),
  }),
);

/** Starts a server, proposes the task, approves its form at once, and follows it to its end. */
export async function taskOverMcp({ home, env }: BenchUser, task: object): Promise<void> {
  const client = new Client({ name: 'bench', version: '1' }, { capabilities: { elicitation: {} } });
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { approve: true } }));
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [builtCommand, 'mcp'], cwd: home, env }),
  );
  const call = async (name: string, given: Record<string, unknown>): Promise<z.infer<typeof replySchema>> => {
    const { isError, content, structuredContent } = await client.callTool({
      name: `codeflower_${name}`,
      arguments: given,
    });
    if (isError) throw new Error(JSON.stringify(content));
    return replySchema.parse(structuredContent);
  };
  try {
    const { id, revision } = await call('propose_run', { task, operationId: randomUUID() });
    await call('start_run', { id, revision, operationId: randomUUID() });
    let status = await call('get_run', { id });
    while (status.phase !== 'ended') status = await call('get_run', { id, waitSeconds: 25, after: status.version });
    if (status.outcome !== 'done') throw new Error(`The task ended as ${status.outcome}.`);
  } finally {
    await client.close();
  }
}
