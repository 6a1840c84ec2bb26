import { realpathSync } from 'node:fs';
import { sandboxPaths } from '../paths/sandbox-paths.ts';
import { verifyFolder } from '../sandbox/guards/mounts.ts';
import { openSandbox, type Sandbox } from '../sandbox/sandbox.ts';
import { within } from '../streams/awake-timer.ts';
import type { CodeTask, SandboxParts } from './code-task.ts';
import type { PrivateGit } from './in-place/work-trees.ts';
import type { RunInSandbox } from './take-commits.ts';

export interface GitSandbox {
  runnerFor(git: PrivateGit): Promise<RunInSandbox>;
  stop(): Promise<void>;
}

const startPatienceMs = 60_000;
const patienceMs = 600_000;
/** If the image has no git, the agent used one that it installed or that --conda-env has. */
const findGit = `for folder in "$@" ${sandboxPaths.software}/bin ${sandboxPaths.software}/conda/envs/*/bin; do PATH=$PATH:$folder; done
command -v git >/dev/null || { echo 'the image has no git. Name one that has, with --image.' >&2; exit 127; }`;

/** The agent's git directories are read only here: in a fresh sandbox that can write none of the user's folders. */
export function gitSandbox(owner: CodeTask, sandboxParts: SandboxParts | undefined, gits: PrivateGit[]): GitSandbox {
  const { task, spec, settings } = owner;
  const conda = spec.folders.filter(({ role }) => role === 'conda');
  let opening: Promise<Sandbox> | undefined;
  const open = async (): Promise<Sandbox> => {
    if (!sandboxParts) throw new Error('no sandbox was started.');
    const { engine, image, kit } = sandboxParts;
    for (const folder of conda) verifyFolder(folder);
    const software = { source: realpathSync(owner.softwareFolder(image)), target: sandboxPaths.software };
    const mounts = [...kit, software, ...conda, ...gits.flatMap((git) => git.mounts)];
    return openSandbox(
      engine,
      {
        owner: task.directory,
        image,
        mounts: mounts.map(({ source, target }) => ({ source, target, writable: false })),
        guards: { hidden: gits.flatMap((git) => git.alternatesFiles) },
        engineArguments: settings.engineArguments,
        hasHostNetwork: settings.hasHostNetwork,
        proxy: spec.isolation && ((connection) => connection.destroy()),
      },
      AbortSignal.timeout(startPatienceMs),
    );
  };
  return {
    async runnerFor({ target }) {
      opening ??= open();
      const { channel, environment } = await opening;
      return (script, input) => {
        const { stream, exited } = channel.spawn({
          command: ['/bin/sh', '-c', `${findGit}\n${script}`, 'sh', ...conda.map((folder) => `${folder.target}/bin`)],
          directory: '/',
          environment: {
            PATH: '/usr/local/bin:/usr/bin:/bin',
            ...environment,
            GIT_DIR: target,
            GIT_ALLOW_PROTOCOL: '',
          },
        });
        stream.end(input);
        const ended = within(patienceMs, exited).then((exit) => {
          if (exit?.code !== 0) throw new Error(exit?.stderr.trim().slice(-500) || 'git did not finish.');
        });
        return { output: stream, ended };
      };
    },
    stop: async () => (await opening?.catch(() => undefined))?.stop(),
  };
}
