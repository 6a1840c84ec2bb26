import { serve } from '../mcp/server.ts';
import type { ServerFlags } from '../mcp/tool.ts';
import { userPath } from '../paths/user-path.ts';
import { printError } from '../terminal/output.ts';
import { UserError } from '../text/user-error.ts';

export async function mcpCommand({ directory, ...flags }: ServerFlags & { directory?: string }): Promise<void> {
  // They are relative to where the command was started.
  for (const name of ['config', 'state'] as const) if (flags[name]) flags[name] = userPath(flags[name]);
  try {
    if (directory !== undefined) process.chdir(userPath(directory));
  } catch {
    throw new UserError(`--directory ${directory} is not a folder that you can open. Name the project's folder.`);
  }
  await serve(flags, printError);
}
