import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Contender, claudeEnvironment, prompt, systemPath } from './contender.ts';
import { sandcastleDirectory, sandcastleImage } from './testbed.ts';

/** It works only in a git repository, so it gets the smallest one. */
export const sandcastle: Contender = {
  name: 'sandcastle',
  hasSupervisor: true,
  async prepare({ home, engine, agentDirectory, modelUrl, rounds }) {
    const directory = join(home, 'repository');
    mkdirSync(directory);
    const git = execa({ cwd: directory, extendEnv: false, env: { PATH: systemPath, HOME: home } });
    await git`git init --initial-branch=main`;
    await git`git -c user.name=bench -c user.email=bench@localhost commit --allow-empty --message=Start`;
    const job = { engine, image: sandcastleImage, agentDirectory, env: claudeEnvironment(modelUrl), prompt, rounds };
    return {
      command: [process.execPath, join(sandcastleDirectory, 'run.mjs'), JSON.stringify(job)],
      directory,
      // On bubblewrap it looks for the agent on the host's PATH.
      environment: { PATH: engine === 'bubblewrap' ? `${agentDirectory}:${systemPath}` : systemPath },
    };
  },
};
