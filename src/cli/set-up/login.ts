import { existsSync, rmSync } from 'node:fs';
import { chooseAgent } from '../../agents/catalog.ts';
import { settingOverLogin } from '../../agents/credential.ts';
import { loginFile } from '../../agents/login/location.ts';
import { type Config, loadConfig } from '../../config/config.ts';
import { projectDirectory } from '../../config/project.ts';
import type { TaskRequest } from '../../request/request.ts';
import { resolveEngine } from '../../request/settings.ts';
import { withLoginLease } from '../../store/login-file.ts';
import { type SignInRequest, signIn } from '../../task/sandbox/sign-in.ts';
import { downloadDisplay } from '../../terminal/download-display.ts';
import { print } from '../../terminal/output.ts';
import { printable } from '../../text/printable.ts';
import { onSignals } from '../signals.ts';

export async function loginCommand(name: string, flags: TaskRequest): Promise<void> {
  const { config, agentId, folder } = await locate(name, flags);
  await signInHere({ agentId, config, folder, engine: resolveEngine(flags, config) });
  const setting = settingOverLogin(agentId, config);
  if (setting) print(`Tasks will not use it until you remove agents.${agentId}.${setting} from ${config.file}.`);
}

export async function signInHere(request: Omit<SignInRequest, 'input' | 'show' | 'display' | 'signal'>): Promise<void> {
  const stop = new AbortController();
  const stopListening = onSignals(() => stop.abort());
  const file = await signIn({
    ...request,
    input: process.stdin,
    show: (text) => void process.stdout.write(printable(text)),
    display: await downloadDisplay(),
    signal: stop.signal,
  });
  stopListening();
  print(`Signed in. The login is in ${file}.`);
}

export async function logoutCommand(name: string, flags: TaskRequest): Promise<void> {
  const { config, agentId, folder } = await locate(name, flags);
  const file = loginFile(folder, agentId);
  if (existsSync(file)) {
    await withLoginLease(file, async () => rmSync(file, { force: true }));
    print(`Signed out: ${file} is removed.`);
  } else print(`There is no login in ${file}.`);
  if (existsSync(loginFile(config.directory, agentId)))
    print(`The login for all projects stays. Run "codeflower logout ${agentId}" to remove it.`);
}

async function locate(name: string, flags: TaskRequest): Promise<{ config: Config; agentId: string; folder: string }> {
  const config = await loadConfig(flags.config);
  return { config, agentId: chooseAgent(name, config), folder: projectDirectory(flags, config) ?? config.directory };
}
