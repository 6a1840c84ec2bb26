import { join } from 'node:path';
import type { Gpus } from '../../gpus.ts';
import { apptainerGpuArguments } from '../../gpus.ts';

/** `exec`, with nothing of the host: not the home, and none of the binds in the site's apptainer.conf. */
export function containedExec(gpus?: Gpus): string[] {
  return [
    ...['--quiet', 'exec', '--containall', '--cleanenv', '--no-init', '--no-eval', '--pwd=/'],
    ...['--no-mount=home,cwd,tmp,hostfs,bind-paths', ...apptainerGpuArguments(gpus)],
    ...(isRoot() ? ['--no-privs', '--no-mount=sys'] : []),
  ];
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
