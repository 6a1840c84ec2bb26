import { Server } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import manifest from '../../package.json' with { type: 'json' };
import { instructions } from './instructions.ts';
import type { ServerFlags } from './tool.ts';

const frameLimit = 8 << 20;

/** Serves one host on standard input and output, until it leaves. The tools load when they are first asked for. */
export async function serve(flags: ServerFlags, onError: (error: Error) => void): Promise<void> {
  const server = new Server(
    { name: 'codeflower', version: manifest.version },
    { capabilities: { tools: {} }, instructions },
  );
  server.setRequestHandler('tools/list', async () => ({ tools: (await import('./catalog.ts')).listTools() }));
  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) =>
    (await import('./catalog.ts')).callTool(params.name, params.arguments, { server, flags, signal: mcpReq.signal }),
  );
  server.onerror = onError;
  const closed = new Promise<void>((resolve) => {
    server.onclose = resolve;
  });
  await server.connect(new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: frameLimit }));
  await closed;
}
