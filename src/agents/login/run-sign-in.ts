import type { Readable } from 'node:stream';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { Platform } from '../../sandbox/engine.ts';
import { proxyVariables } from '../../sandbox/images/recipe.ts';
import { shareAuthorities } from '../../sandbox/network.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Login } from '../../store/login-file.ts';
import { parseJson } from '../../text/json.ts';
import type { SignIn } from '../service.ts';
import { notSignedIn } from '../service.ts';

/** Gone with the sandbox. */
const home = `${sandboxPaths.localState}/sign-in`;

export interface Dialogue {
  input: Readable;
  show(text: string): void;
}

/** In a sandbox the kit's Linux programs run on any host, and cannot see the login of the user's own installation. */
export async function runSignIn(
  signIn: SignIn,
  { channel, environment }: Sandbox,
  platform: Platform,
  { input, show }: Dialogue,
): Promise<Login> {
  await channel.prepare({ directories: [home] });
  const { stream, exited } = channel.spawn({
    // The guest would keep standard error until the end.
    command: ['/bin/sh', '-c', 'exec "$@" 2>&1', 'sh', ...signIn.command(platform)],
    directory: home,
    environment: {
      PATH: environment.PATH ?? '/usr/bin:/bin',
      HOME: home,
      ...(await shareAuthorities(channel)),
      ...proxyVariables(),
      ...signIn.variables,
    },
  });
  input.pipe(stream, { end: false });
  stream.setEncoding('utf8').on('data', show);
  const { code } = await exited.finally(() => input.unpipe(stream).pause());
  if (code !== 0)
    throw notSignedIn('The sign-in failed, and nothing was changed. Mend what it reported, and try again.');
  const result = await channel.read(`${home}/${signIn.resultFile}`, 1 << 20).catch(() => '');
  const login = await signIn.loginIn(parseJson(result.toString()));
  if (!login)
    throw notSignedIn("The sign-in left no subscription's login. For an API key, set api_key_file in the config.");
  return { format: 1, obtainedAt: Date.now(), ...login };
}
