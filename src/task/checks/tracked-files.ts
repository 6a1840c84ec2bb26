import { type RawPath, rawPath, splitList } from '../../git/raw-path.ts';
import type { Channel } from '../../sandbox/channel.ts';
import type { Folder } from '../../schema/spec.ts';
import { within } from '../../streams/awake-timer.ts';
import { readLimited } from '../../streams/read-limited.ts';
import type { Environment } from '../sandbox/environment.ts';

const listFiles = 'git -c core.fsmonitor= ls-files -z --exclude-per-directory=.gitignore';
/** Where git cannot say what is tracked, only what a compiler is likely to have made is taken for untracked. */
const listBuilt = `find . -type f '(' -perm -100 -o -name '*.[oa]' ')' -print0`;
const patienceMs = 60_000;
const listLimit = 16 << 20;

/** The host's paths of files in code. */
export interface Tracking {
  /** Git tracks them although a .gitignore matches them. */
  trackedButIgnored: RawPath[];
  untracked: RawPath[];
}

/** The agent's sandbox is asked, as the host runs no git in the agent's git directory. */
export async function trackingOf(folders: Folder[], channel: Channel, environment: Environment): Promise<Tracking> {
  const code = folders.filter(({ role }) => role === 'code' || role === 'checkout');
  async function list(listing: string): Promise<RawPath[]> {
    const lists = code.map(async ({ source, target }) => {
      const { stream } = channel.spawn({ command: ['/bin/sh', '-c', listing], directory: target, environment });
      const names = await within(patienceMs, readLimited(stream.end(), listLimit)).catch(() => undefined);
      return names ? splitList(names).map((name) => `${rawPath(source)}/${name.replace(/^\.\//, '')}`) : [];
    });
    return (await Promise.all(lists)).flat();
  }
  const [trackedButIgnored, untracked] = await Promise.all([
    list(`${listFiles} --cached --ignored`),
    list(`${listFiles} --others || ${listBuilt}`),
  ]);
  return { trackedButIgnored, untracked };
}
