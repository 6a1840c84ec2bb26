import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { textIn } from '../../../paths/look.ts';
import { withTemporaryFolder } from '../../../store/temporary-folder.ts';
import { within } from '../../../streams/awake-timer.ts';
import { askProgram } from '../ask-program.ts';
import { launch, watchSession } from '../launcher.ts';
import { mountOption } from '../mounts.ts';
import { containedExec, launcherEnvironment } from './containment.ts';

/** A busy machine is slow to start a program. A mount that works then answers within milliseconds. */
const patienceMs = { start: 30_000, answer: 2_000 };

/** Node asks with statx, as the agents do. That is the call which libfuse 3.18.2 leaves unanswered. */
const script = `const fs = require('fs');
fs.writeSync(1, 'started\\n');
fs.statSync('/sample');
fs.writeSync(1, fs.readFileSync('/sample'));
process.stdin.resume();`;

/**
 * Mounts a .sif of one file and reads it. Returns the programs and libraries that took part, or rejects with the reason.
 * The user's image will not do: it may not be there yet, or have no program that calls statx.
 */
export function tryMountingSif(program: string, signal: AbortSignal): Promise<string[]> {
  return withTemporaryFolder(async (folder) => {
    const [content, image] = [join(folder, 'content'), join(folder, 'trial.sif')];
    mkdirSync(content);
    writeFileSync(join(content, 'sample'), 'read\n');
    const options = { signal, env: launcherEnvironment(folder), timeout: patienceMs.start };
    await askProgram(program, ['--quiet', 'build', image, content], options);
    return readFromImage(program, image, folder, signal);
  });
}

/** Runs our own Node in the image. */
async function readFromImage(program: string, image: string, folder: string, signal: AbortSignal): Promise<string[]> {
  const libraries = [...new Set(loadedFiles('self').map(dirname))];
  const shown = new Set(['/usr', '/bin', '/lib', '/lib64', ...libraries].filter(existsSync));
  const mounts = [...shown].map((path) => mountOption({ source: path, target: path, writable: false }));
  const sandbox = await launch({
    program,
    arguments: [...containedExec(), ...mounts, image, process.execPath, '-e', script],
    environment: {
      ...launcherEnvironment(folder),
      [`${program.toUpperCase()}ENV_LD_LIBRARY_PATH`]: libraries.join(':'),
    },
    directory: '/',
    notices: [],
  });
  // A sandbox that hangs does not notice that its supervisor was killed.
  const end = watchSession(sandbox.pid);
  signal.addEventListener('abort', end);
  try {
    signal.throwIfAborted();
    const lines = createInterface({ input: sandbox.stdout })[Symbol.asyncIterator]();
    for (const ms of [patienceMs.start, patienceMs.answer]) {
      const line = await within(ms, lines.next());
      if (!line) throw new Error(`a mounted .sif gave no answer in ${ms / 1000} s, as happens with libfuse 3.18.2`);
      if (line.done) throw new Error(`a trial .sif did not run: ${(await sandbox.exited).stderr.trim().slice(-300)}`);
    }
    if (readdirSync(folder).some((name) => name.startsWith('rootfs-')))
      throw new Error('Apptainer cannot mount a .sif, and would unpack it at every start');
    const files = [sandbox.pid, ...childrenOf(sandbox.pid)].flatMap(loadedFiles);
    sandbox.stdin.end();
    await within(patienceMs.answer, sandbox.exited);
    return [...new Set(files)];
  } finally {
    signal.removeEventListener('abort', end);
    await end();
    await within(patienceMs.answer, sandbox.exited);
  }
}

/** None for the processes of a setuid installation, which are closed to their user. */
function loadedFiles(pid: number | string): string[] {
  return textIn(`/proc/${pid}/maps`).match(/(?<=^\S+ r-xp [^/\n]+)\/.+/gm) ?? [];
}

function childrenOf(pid: number): string[] {
  const threads = readdirSync(`/proc/${pid}/task`);
  return threads.flatMap((thread) => textIn(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? []);
}
