import { existsSync, readFileSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Config } from '../../config/config.ts';
import { currentAllocation } from '../../sandbox/allocation.ts';
import { askProgram } from '../../sandbox/engines/ask-program.ts';
import { applySetup, jobScript, runSlurm } from '../../slurm/sbatch.ts';
import { withTemporaryFile } from '../../store/atomic-file.ts';
import { codeOf, messageOf, UserError } from '../../text/user-error.ts';
import { formatBytes } from '../../text/wording.ts';
import { type Finding, findingOf } from './finding.ts';

const littleRoomBytes = 2 * 2 ** 30;

/** Each setting of the kernel, the value with which it forbids user namespaces, and one that allows them. */
const namespaceSwitches = [
  ['user.max_user_namespaces', '0', '15000'],
  ['kernel.unprivileged_userns_clone', '0', '1'],
  ['kernel.apparmor_restrict_unprivileged_userns', '1', '0'],
] as const;

/** It writes a file, as free space says nothing of a quota. */
export async function checkDisk(
  name: string,
  folder: string,
  setting: string,
  levelOfError: Finding['level'] = 'failed',
): Promise<Finding> {
  const check = `disk: ${name}`;
  const cure = `Make room, or move it with ${setting}.`;
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    withTemporaryFile(existing, Buffer.alloc(1 << 20, 1), { durable: true }, () => undefined);
    const { bavail, bsize } = statfsSync(existing);
    const text = `${formatBytes(bavail * bsize)} free in ${folder}`;
    return bavail * bsize < littleRoomBytes
      ? { check, level: 'note', text: `Only ${text}. ${cure}` }
      : { check, level: 'ok', text };
  } catch (error) {
    return { check, level: levelOfError, text: `${folder} cannot be written (${codeOf(error)}). ${cure}` };
  }
}

/** Never a failure by itself: Docker does without them, and an engine that needs them has said so. */
export function checkNamespaces(): Promise<Finding> {
  const tryOne = async (): Promise<string> => {
    await askProgram('unshare', ['--user', '--map-root-user', 'true'], { timeout: 30_000 }).catch((error: unknown) => {
      if (codeOf(error) === 'ENOENT') throw new UserError('Not tried. Install util-linux for its unshare.');
      const [name, , allowing] =
        namespaceSwitches.find(([each, forbidding]) => kernelSetting(each) === forbidding) ?? [];
      const cure = name
        ? `An administrator can run: sysctl ${name}=${allowing}`
        : 'In a container, start it with --privileged.';
      throw new UserError(`${messageOf(error)}. bubblewrap and the rootless engines need them. ${cure}`);
    });
    return 'allowed';
  };
  return findingOf('user namespaces', tryOne, 'note');
}

/** It comes last, as the set-up lines change this process's variables. */
export function checkScheduler(config: Config): Promise<Finding> {
  const ask = async (): Promise<string> => {
    const job = (await currentAllocation())?.job;
    if (job) return `inside ${job.scheduler} job ${job.id}`;
    await applySetup(config);
    const version = await askProgram('sbatch', ['--version'], { timeout: 30_000 }).catch(codeOf);
    if (version === 'ENOENT' && !config.slurm) return 'no Slurm here; only "submit" needs it';
    const { text, options } = jobScript({ name: 'codeflower-doctor', logDirectory: '/tmp', words: [] }, {}, config);
    await runSlurm('sbatch', ['--test-only', ...options], text).catch((error: unknown) => {
      throw new UserError(`${messageOf(error)}\nCheck "slurm" in ${config.file}, and that "sinfo" answers.`);
    });
    return `${version} would take a job with your defaults`;
  };
  return findingOf('scheduler', ask, config.slurm ? 'failed' : 'note');
}

function kernelSetting(name: string): string | undefined {
  const file = `/proc/sys/${name.replace('.', '/')}`;
  return existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined;
}
