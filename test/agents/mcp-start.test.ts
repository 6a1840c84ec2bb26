import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agents, finish, newUser } from '../support/task.ts';

test.for(agents)('%s: the first request knows of an MCP server that is slow to start', async (agent) => {
  const lab = { command: 'sh', args: ['-c', 'sleep 4; exec sh /data/input/study/mcp.sh'] };
  const user = await newUser(finish(), { agent, config: { mcp_servers: { lab } } });
  user.write('study/mcp.sh', readFileSync(new URL('../support/mcp-server.sh', import.meta.url)));
  const ended = await user.task('-i', 'study', 'x');
  expect(ended.code, ended.output).toBe(0);
  // Codex names only the server, until the model asks for its tools.
  expect(/mcp__lab|lab_lookup_sample/.test(user.model.requests[0].text)).toBe(true);
});
