import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { type Contender, claudeEnvironment, prompt, type Setting, type Start } from './contender.ts';

const claude = [
  ...['/kit/claude', '-p', '--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'],
  ...['--permission-mode', 'bypassPermissions'],
];

/** The floor: the engine's own command starts one Claude Code, which gets each round's message when it stops. */
export const bareAgent: Contender = {
  name: 'bare agent',
  hasSupervisor: false,
  async prepare(setting) {
    return {
      command: setting.engine === 'docker' ? inDocker(setting) : bareInBubblewrap(setting, claude),
      environment: claudeEnvironment(setting.modelUrl),
      converse: (input, output) => converse(setting.rounds, input, output),
    };
  },
};

function inDocker({ agentDirectory, baseImage = '', modelUrl }: Setting): Start['command'] {
  return [
    'docker',
    ...['run', '--rm', '--interactive', '--network=host', `--volume=${agentDirectory}:/kit:ro`, '--workdir=/tmp'],
    ...Object.keys(claudeEnvironment(modelUrl)).map((name) => `--env=${name}`),
    ...[baseImage, ...claude],
  ];
}

export function bareInBubblewrap({ agentDirectory, home }: Setting, agent: string[]): Start['command'] {
  return [
    'bwrap',
    ...['--unshare-all', '--share-net', '--die-with-parent', '--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
    ...['/usr', '/bin', '/lib', '/lib64'].flatMap((folder) => ['--ro-bind-try', folder, folder]),
    ...['--ro-bind', agentDirectory, '/kit', '--bind', home, home, ...agent],
  ];
}

function converse(rounds: number, input: Writable, output: Readable): void {
  let begun = 0;
  const next = (): void => {
    if (begun++ < rounds)
      input.write(`${JSON.stringify({ type: 'user', message: { role: 'user', content: prompt } })}\n`);
    else input.end();
  };
  createInterface(output).on('line', (line) => line.includes('"type":"result"') && next());
  next();
}
