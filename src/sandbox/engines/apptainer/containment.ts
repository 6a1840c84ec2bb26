import { join } from 'node:path';
import type { Gpus } from '../../gpus.ts';
import { apptainerGpuArguments } from '../../gpus.ts';

/** `exec`, with nothing of the host: not the home, and none of the binds in the machine's apptainer.conf. */
export function containedExec(gpus?: Gpus): string[] {
  const contained = [
    '--containall',
    '--cleanenv',
    '--no-init',
    '--no-eval',
    '--no-mount=home,cwd,tmp,hostfs,bind-paths',
  ];
  const forRoot = isRoot() ? ['--no-privs', '--no-mount=sys'] : [];
  return ['--quiet', 'exec', ...contained, '--pwd=/', ...apptainerGpuArguments(gpus), ...forRoot];
}

/**
 * Only what Apptainer itself needs. APPTAINER_* and SINGULARITY_* variables would add binds and settings,
 * and proxy variables pass even --cleanenv.
 */
export function launcherEnvironment(temporaryFolder: string): NodeJS.ProcessEnv {
  const { PATH, HOME, LD_LIBRARY_PATH, XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS } = process.env;
  // Apptainer makes its folder of settings at every start, by default in the user's home.
  const folders = { TMPDIR: temporaryFolder, APPTAINER_CONFIGDIR: join(temporaryFolder, 'settings') };
  return { PATH, HOME, LD_LIBRARY_PATH, XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS, ...folders };
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}
