import { execa } from 'execa';
import * as z from 'zod/mini';
import manifest from '../../../package.json' with { type: 'json' };
import type { Config } from '../../config/config.ts';
import { workTreeAround } from '../../git/repository.ts';
import { installedSetup, itemsOf, server, setupOwner } from '../../install/client-setup.ts';
import { install, listInstalled } from '../../install/installer.ts';
import { describePlace } from '../../install/item.ts';
import { findProgram } from '../../paths/find-program.ts';
import { parseJson } from '../../text/json.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { formatCount, shorten } from '../../text/wording.ts';
import { type Finding, findingOf } from './finding.ts';

const greeting = [
  {
    id: 1,
    method: 'initialize',
    params: {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 'doctor', version: manifest.version },
    },
  },
  { method: 'notifications/initialized' },
  { id: 2, method: 'tools/list' },
];
const toolsSchema = z.object({ result: z.object({ tools: z.array(z.unknown()) }) });

/** What `init` has put into the repository of the current folder. Elsewhere there is nothing to say. */
export async function* checkClients(config: Config, signal: AbortSignal): AsyncGenerator<Finding> {
  const root = workTreeAround('.');
  if (!root) return;
  try {
    const findings = checkItems(root, config);
    if (findings.length === 0) {
      yield { check: 'hosts', level: 'note', text: 'To propose runs from your own agent, run "codeflower init".' };
      return;
    }
    yield* findings;
  } catch (error) {
    yield { check: 'hosts', level: 'failed', text: messageOf(error) };
  }
  const program = findProgram(server.command);
  const absent = `${server.command} is not on the PATH, where the agents look for it. Put it there.`;
  yield { check: 'host command', level: program ? 'ok' : 'failed', text: program ?? absent };
  if (program) yield await findingOf('host server', () => askServer(program, root, signal));
}

function checkItems(root: string, config: Config): Finding[] {
  const setup = installedSetup(root);
  const missing = listInstalled(root).flatMap((item) => (item.state === 'missing' ? describePlace(item) : []));
  return install(root, setupOwner, itemsOf(root, setup, config), { dryRun: true }).map((change): Finding => {
    const [check, place] = [change.key ? 'host entry' : 'host skill', describePlace(change)];
    if (change.action === 'unchanged') return { check, level: 'ok', text: `${place} is intact` };
    if (change.action === 'kept')
      return { check, level: 'note', text: `${place} was edited. To get ours, remove it and run "codeflower init".` };
    if (missing.includes(place)) return { check, level: 'failed', text: `${place} is gone. Run "codeflower init".` };
    return { check, level: 'note', text: `${place} is out of date. Run "codeflower init", and restart your agent.` };
  });
}

/** Never the command in a project's file, which may have come with a clone. */
async function askServer(program: string, root: string, cancelSignal: AbortSignal): Promise<string> {
  const child = execa(program, server.args, { cwd: root, cancelSignal, timeout: 60_000, reject: false });
  for (const message of greeting) child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  let count: number | undefined;
  for await (const line of child) {
    count ??= toolsSchema.safeParse(parseJson(line)).data?.result.tools.length;
    if (count !== undefined) child.stdin.end();
  }
  if (count !== undefined) return `it answers, with ${formatCount(count, 'tool')}`;
  const { stderr, shortMessage = 'it ended' } = await child;
  throw new UserError(
    `${program} mcp gave no answer: ${shorten(stderr || shortMessage, 300)}\nInstall codeflower again.`,
  );
}
