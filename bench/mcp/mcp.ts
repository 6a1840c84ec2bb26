import { builtCommand } from '../../test/support/built-command.ts';
import type { Benchmark } from '../benchmark.ts';
import { type Case, emptyNode, timeCommands } from '../time-commands.ts';
import { withUser } from '../user.ts';

const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'bench', version: '1' } };
const initialize: Case = {
  words: [builtCommand, 'mcp'],
  input: `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })}\n`,
  isRight: (output) => output.includes('"serverInfo"'),
  isEndless: true,
};

export const mcpBenchmark: Benchmark = async function* ({ repeats }) {
  const values = await withUser(({ home }) => timeCommands([initialize, emptyNode], 3 * repeats, home));
  yield {
    title: 'the MCP server, from its start',
    columns: ['codeflower', 'empty Node'],
    rows: [{ measure: 'answer to initialize', unit: 's', values }],
  };
};
