import { type RawPath, rawPath, splitList } from '../../git/raw-path.ts';
import type { Channel } from '../../sandbox/channel.ts';
import { within } from '../../schema/awake-timer.ts';
import { readLimited } from '../../schema/read-limited.ts';
import type { Folder } from '../../schema/spec.ts';
import type { Environment } from '../environment.ts';

const listing = 'git -c core.fsmonitor= ls-files -z --cached --ignored --exclude-per-directory=.gitignore';
const patienceMs = 60_000;
const listLimit = 16 << 20;

/**
 * The host's paths of the files that git tracks although a .gitignore matches them. The agent's sandbox is asked, as the
 * host runs no git in the agent's git directory. There are none where it has no git or no repository.
 */
export async function trackedButIgnored(
  folders: Folder[],
  channel: Channel,
  environment: Environment,
): Promise<RawPath[]> {
  const code = folders.filter(({ role }) => role === 'code' || role === 'checkout');
  const lists = code.map(async ({ source, target }) => {
    const { stream } = channel.spawn({ command: ['/bin/sh', '-c', listing], directory: target, environment });
    const names = await within(patienceMs, readLimited(stream.end(), listLimit)).catch(() => undefined);
    return names ? splitList(names).map((name) => `${rawPath(source)}/${name}`) : [];
  });
  return (await Promise.all(lists)).flat();
}
