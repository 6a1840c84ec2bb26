import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import type { Channel } from '../../sandbox/channel.ts';
import { UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import type { Attempt } from '../supervisor/attempt.ts';
import type { Environment } from './environment.ts';
import { describeExit, refuseBrokenShell, startScript } from './script.ts';
import { secretValues } from './secrets.ts';

const scriptFile = `${sandboxPaths.localState}/setup.sh`;
const environmentFile = `${sandboxPaths.localState}/environment`;
const recordedOutputLimit = 256_000;

/** Activates --conda-env and runs each --setup in one shell. Returns the environment that they leave. */
export async function runSetup(
  attempt: Attempt,
  channel: Channel,
  run: { shell: string; directory: string; environment: Environment },
): Promise<Environment> {
  const { spec, settings } = attempt.plan;
  await refuseBrokenShell(settings);
  const conda = spec.folders.find(({ role }) => role === 'conda');
  if (!conda && settings.setup.length === 0) return run.environment;
  const { strictPrelude, strictShell } = await import('./strict-shell.ts');
  const text = [
    ...(conda ? activation(conda.target) : []),
    strictPrelude(scriptFile, `/bin/cat /proc/self/environ >${environmentFile}`),
    ...settings.setup.map((command) => `eval ${shellWord(strictShell(command))}`),
  ].join('\n');
  let room = recordedOutputLimit;
  const onOutput = (output: string): void => {
    if (room > 0)
      attempt.record({
        type: 'setup_output',
        text: output.length < room ? output : `${output.slice(0, room)}\n[… the rest is cut …]`,
      });
    room -= output.length;
  };
  const script = await startScript(channel, {
    ...run,
    path: scriptFile,
    text,
    secrets: secretValues(settings),
    onOutput,
  });
  const exit = await script.exited;
  if (exit.code !== 0)
    throw new UserError(
      `--setup ${describeExit(exit)}. Mend the command. Its output ended:\n${script.output().trim().slice(-1_000)}`,
    );
  // A command that ends in `exec` leaves none.
  const dump = await channel.read(environmentFile, 2 << 20).catch(() => undefined);
  if (!dump) return run.environment;
  const entries = [...dump.toString().matchAll(/([^\0=]+)=([^\0]*)/g)].map(([, name, value]) => [name, value]);
  return Object.fromEntries(entries.filter(([name]) => !/^(_|_cf_.*|PWD|OLDPWD|SHLVL)$/.test(name ?? '')));
}

/** What `conda activate` does, without conda. */
function activation(prefix: string): string[] {
  return [
    `export CONDA_PREFIX=${shellWord(prefix)}`,
    'export CONDA_DEFAULT_ENV="$CONDA_PREFIX" PATH="$CONDA_PREFIX/bin:$PATH"',
    'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ ! -f "$script" ] || . "$script"; done',
  ];
}
