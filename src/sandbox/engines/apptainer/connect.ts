import { statSync } from 'node:fs';
import { withTemporaryFolder } from '../../../store/temporary-folder.ts';
import { codeOf, messageOf, UserError } from '../../../text/user-error.ts';
import type { Engine } from '../../engine.ts';
import { inspectImage } from '../../images/inspect-image.ts';
import { askProgram } from '../ask-program.ts';
import { containedExec, launcherEnvironment } from './containment.ts';
import { examineFuse } from './fuse.ts';
import { findApptainerImage } from './images.ts';
import { overlayFlags } from './overlay.ts';
import { startApptainer } from './start.ts';

export async function connect(signal: AbortSignal): Promise<Engine> {
  if (process.platform !== 'linux') throw new UserError('it runs only on Linux.');
  const { program, version } = await findProgram(signal);
  const flagsByImage = new Map<string, string[]>();
  const start: Engine['start'] = (spec) => {
    const flags = flagsByImage.get(spec.image.reference) ?? [];
    return startApptainer(program, { ...spec, engineArguments: [...flags, ...spec.engineArguments] });
  };
  return {
    name: 'apptainer',
    sharesNetwork: true,
    staysInJob: true,
    description: version.replace(' version', '').replace(/^./, (first) => first.toUpperCase()),
    start,
    examine: (context) => examineFuse(program, context),
    async prepareImage(request, context) {
      const found = await findApptainerImage(program, request, context);
      if (statSync(found.reference).isDirectory())
        flagsByImage.set(found.reference, await overlayFlags(program, found, context));
      return inspectImage(found, start, context);
    },
  };
}

async function findProgram(signal: AbortSignal): Promise<{ program: string; version: string }> {
  for (const program of ['apptainer', 'singularity']) {
    try {
      const [version] = await Promise.all([
        askProgram(program, ['--version'], { signal }),
        checkNamespaces(program, signal),
      ]);
      return { program, version };
    } catch (error) {
      if (codeOf(error) === 'ENOENT') continue;
      throw new UserError(`${messageOf(error)}. It needs unprivileged user namespaces, or a setuid installation.`);
    }
  }
  throw new UserError('not installed. Install it, or on a cluster try `module load apptainer`.');
}

/** There may be no image yet. An empty folder never starts, but it fails only after the namespaces are made. */
function checkNamespaces(program: string, signal: AbortSignal): Promise<void> {
  return withTemporaryFolder(async (empty) => {
    try {
      await askProgram(program, [...containedExec(), empty, '/none'], { signal, env: launcherEnvironment(empty) });
    } catch (error) {
      if (/namespace/i.test(messageOf(error))) throw error;
    }
  });
}
