import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { Channel } from '../../sandbox/channel.ts';
import type { Environment } from '../sandbox/environment.ts';

const installed = `${sandboxPaths.software}/python/lib`;
const userBase = `${sandboxPaths.localState}/python`;

/**
 * Python runs code from the user's site folder at every start, and prefers its packages, and the agent writes that folder.
 * A check gets another, which only adds the agent's packages at the end of the path.
 */
export async function tamePython(channel: Channel): Promise<Environment> {
  const versions = (await channel.list(installed)).filter((name) => /^python3\.\d+t?$/.test(name)).slice(0, 20);
  const files = versions.map((version) => [
    `${userBase}/lib/${version}/site-packages/usercustomize.py`,
    appender(version),
  ]);
  await channel.prepare({ files: Object.fromEntries(files) });
  return { PYTHONUSERBASE: userBase };
}

/** Of a .pth file, as `pip install -e` leaves, the paths count and the code does not. */
function appender(version: string): string {
  return `import glob, os, sys
folder = "${installed}/${version}/site-packages"
lines = [line.strip() for name in glob.glob(folder + "/*.pth") for line in open(name, errors="replace")]
sys.path += [folder] + [line for line in lines if os.path.isabs(line)]
`;
}
