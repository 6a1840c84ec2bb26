import type { BuildOptions, Plugin } from 'esbuild';
import { build } from './notices.ts';

export const mcpSdk = '@modelcontextprotocol/server';

/** It loads Ajv for `elicitInput` alone, which we do not call. That costs 5 ms of each start. */
const withoutAjv: Plugin = {
  name: 'without-ajv',
  setup(builder) {
    builder.onResolve({ filter: /server._shims$/ }, ({ path }) => ({ path, namespace: 'shims' }));
    builder.onLoad({ filter: /.*/, namespace: 'shims' }, () => ({
      contents: "export { default as process } from 'node:process'; export class DefaultJsonSchemaValidator {}",
    }));
  },
};

/** One module has what we use of the SDK's two entries. It has its own zod, which keeps all of that out of a task's start. */
export async function buildMcpSdk(common: BuildOptions): Promise<[string, string][]> {
  const contents = `export { Server } from '${mcpSdk}'; export { StdioServerTransport } from '${mcpSdk}/stdio';`;
  const { outputFiles } = await build({
    ...common,
    stdin: { contents, resolveDir: common.absWorkingDir ?? '.' },
    write: false,
    minify: true,
    plugins: [withoutAjv],
  });
  return [
    [mcpSdk, outputFiles[0]?.text ?? ''],
    [`${mcpSdk}/stdio`, `module.exports = require('${mcpSdk}');`],
  ];
}
