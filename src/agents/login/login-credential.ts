import { readLogin } from '../../store/login-file.ts';
import type { Subscription } from '../agent.ts';
import { type Credential, notSignedIn } from '../credential.ts';
import { sharedLogin } from './shared-login.ts';

/** `command` is the one that makes this login anew. */
export function loginCredential(file: string, { variable, reshape }: Subscription, command: string): Credential {
  const cure = `Run "${command}".`;
  const login = readLogin(file);
  if (!login) throw notSignedIn(`The login in ${file} is damaged, or from a newer codeflower. ${cure}`);
  return {
    secret: login.accessToken,
    secrets: sharedLogin(file, cure),
    source: file,
    variable,
    url: new URL(login.serviceUrl),
    cure,
    reshape,
  };
}
