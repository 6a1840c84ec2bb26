import { accessSync, constants, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { agentOf } from '../../agents/catalog.ts';
import { loginFile } from '../../agents/credential.ts';
import { type Dialogue, runSignIn } from '../../agents/login/run-sign-in.ts';
import type { Config } from '../../config/config.ts';
import { rememberProject } from '../../config/project.ts';
import type { EngineSettings } from '../../request/settings.ts';
import type { PrepareContext } from '../../sandbox/engine.ts';
import { openSandbox } from '../../sandbox/sandbox.ts';
import { outcomes } from '../../schema/outcome.ts';
import { withLoginLease, writeLogin } from '../../store/login-file.ts';
import { messageOf, UserError } from '../../text/user-error.ts';
import { prepareWorkplace } from './workplace.ts';

export interface SignInRequest extends Dialogue {
  agentId: string;
  /** It may decide whose service the agent uses. */
  model?: string | undefined;
  config: Config;
  engine: EngineSettings;
  /** The config folder, or a project. */
  folder: string;
  /** For downloads. It is closed before the dialogue begins. */
  display: Pick<PrepareContext, 'progress' | 'measure'> & { close?(): void };
  signal: AbortSignal;
}

/** Runs the agent's own sign-in and keeps the login. Returns its file. An older one stays unless this succeeds. */
export async function signIn(request: SignInRequest): Promise<string> {
  const { agentId, config, signal } = request;
  const agent = agentOf(agentId, config, request.model ?? config.agents?.[agentId]?.model);
  const method = await agent.service?.subscription?.signIn();
  if (!method) {
    throw new UserError(
      `${agent.title}, as it is set up, has no sign-in. Give it a key: set agents.${agentId}.api_key_file in ${config.file}. ${agent.signInHint ?? ''}`.trim(),
    );
  }
  const file = loginFile(request.folder, agentId);
  makeFolder(dirname(file));
  if (request.folder !== config.directory) rememberProject(config, request.folder);
  try {
    const { close, ...display } = request.display;
    const context = { cacheDirectory: config.cacheDirectory, ...display, signal };
    const { engine, image, kit } = await prepareWorkplace(request.engine, config, agent, context).finally(close);
    // Only the agent's own sign-in runs here, with no model, and the institute's proxy may be on the host's loopback.
    const spec = { owner: config.directory, image, mounts: kit, engineArguments: [], hasHostNetwork: true };
    const sandbox = await openSandbox(engine, spec, signal);
    signal.addEventListener('abort', () => void sandbox.stop());
    const login = await runSignIn(method, sandbox, image.platform, request).finally(sandbox.stop);
    await withLoginLease(file, async () => writeLogin(file, login), signal);
    return file;
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new UserError('The sign-in was interrupted, and nothing was changed.', outcomes.interrupted.exitCode);
  }
}

/** Before the user goes to the trouble of signing in. */
function makeFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new UserError(`No login can be kept in ${folder}: ${messageOf(error)}. Give another --config or --state.`);
  }
}
