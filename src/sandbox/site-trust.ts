import { hostAuthorities, isBundleNamed, trustVariables } from '../network/authorities.ts';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import type { Channel } from './channel.ts';

const bundle = `${sandboxPaths.localState}/authorities.pem`;

/** An image does not know the authority of a site that inspects TLS. Returns the variables that make programs trust it. */
export async function shareAuthorities(channel: Channel): Promise<Record<string, string>> {
  await channel.prepare({ directories: [sandboxPaths.localState], files: { [bundle]: await hostAuthorities() } });
  return trustVariables(bundle);
}

/** Where the site names no bundle, the image's own authorities stay in force. */
export async function shareIfNamed(channel: Channel): Promise<Record<string, string>> {
  return isBundleNamed() ? shareAuthorities(channel) : {};
}
