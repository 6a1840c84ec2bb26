import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { enginesFolder, folderFor, folderImage, root, runAs, sifImage, testImage, user } from '../support/engines.ts';
import { trySandbox } from './sandbox.ts';

const auto = { engine: 'auto', account: root } as const;
const noDaemon = { DOCKER_HOST: `unix://${folderFor(root)}/none.sock` };
const programs = { podman: '/usr/bin/podman', apptainer: `${enginesFolder}/bin/apptainer`, bwrap: '/usr/bin/bwrap' };

/** A PATH with just these engines. */
function pathWith(...names: (keyof typeof programs)[]): string {
  const folder = folderFor(root);
  for (const name of names) symlinkSync(programs[name], join(folder, name));
  return folder;
}

const select = (env: Record<string, string | undefined>, target: object = {}) =>
  trySandbox({ ...auto, ...target }, undefined, { env });

describe('auto', () => {
  test('takes the first engine that works', async () => {
    expect((await select({})).description).toMatch(/^Docker \d/);
    expect((await select(noDaemon)).description).toMatch(/^Podman \d/);
    expect((await select({ ...noDaemon, PATH: pathWith('apptainer', 'bwrap') })).description).toMatch(/^Apptainer \d/);
    expect((await select({ ...noDaemon, PATH: pathWith('bwrap') })).description).toBe('bubblewrap');
  });

  test('starts no other engine when Docker answers', async () => {
    const folder = folderFor(root);
    for (const name of Object.keys(programs))
      writeFileSync(join(folder, name), `#!/bin/sh\n: >${folder}/ran`, { mode: 0o755 });
    expect((await select({ PATH: folder })).engine).toBe('docker');
    expect(existsSync(join(folder, 'ran'))).toBe(false);
  });

  test('passes over a daemon that hangs', async () => {
    const socket = join(folderFor(root), 'hung.sock');
    const server = createServer((connection) => connection.resume()).listen(socket);
    onTestFinished(() => void server.close());
    expect((await select({ DOCKER_HOST: `unix://${socket}` })).engine).toBe('podman');
  });

  test("passes over Podman's socket behind DOCKER_HOST, for Podman itself", async () => {
    const socket = join(folderFor(root), 'podman.sock');
    const service = spawn('podman', ['system', 'service', '--time=60', `unix://${socket}`], {
      env: root.env,
      stdio: 'ignore',
    });
    onTestFinished(() => once(service.kill() && service, 'exit').then(() => {}));
    await expect.poll(() => existsSync(socket)).toBe(true);
    const env = { DOCKER_HOST: `unix://${socket}` };
    expect((await select(env, { engine: 'docker' })).error).toContain("is Podman's socket");
    expect((await select(env)).engine).toBe('podman');
  });

  test('gives each reason and cure when none works', async () => {
    const { error } = await select({ ...noDaemon, PATH: pathWith() });
    expect(error.split('\n')).toEqual([
      'No sandbox engine works here.',
      expect.stringMatching(/docker: there is no daemon .* start it/),
      expect.stringMatching(/podman: not installed\. Install/),
      expect.stringMatching(/apptainer: not installed\. Install/),
      expect.stringMatching(/bubblewrap: not installed\. Install/),
    ]);
  });

  test('does not count engines that cannot make a user namespace', async () => {
    const withoutNamespaces = ['/usr/bin/bwrap', '--dev-bind', '/', '/', '--unshare-user', '--disable-userns'];
    const account = { ...user, prefix: ['/usr/bin/setpriv', ...user.prefix.slice(1), ...withoutNamespaces] };
    const { error } = await select({ ...noDaemon, PATH: pathWith('apptainer', 'bwrap') }, { account });
    expect(error).toMatch(/apptainer: .*needs unprivileged user namespaces.*\n.*bubblewrap: .*needs unprivileged user/);
  });

  test('never takes bubblewrap for a named image', async () => {
    const { error } = await select({ ...noDaemon, PATH: pathWith('bwrap') }, { image: testImage });
    expect(error).toMatch(/^No sandbox engine works/);
    expect(error).not.toContain('bubblewrap');
    expect((await select({}, { engine: 'bubblewrap', image: testImage })).error).toContain(
      'bubblewrap cannot run the image',
    );
  });

  test.each([sifImage, folderImage])('takes Apptainer for %s', async (image) => {
    expect((await select({}, { image })).engine).toBe('apptainer');
    expect((await select({}, { image, engine: 'docker' })).error).toContain('Use --engine apptainer');
  });
});

describe('finding Docker', () => {
  const docker = { engine: 'docker' };

  test('follows DOCKER_HOST, then DOCKER_CONTEXT, then the current context', async () => {
    const env = { DOCKER_CONFIG: folderFor(root), DOCKER_HOST: '' };
    for (const [name, account] of Object.entries({ rootful: root, rootless: user })) {
      runAs(root, ['docker', 'context', 'create', name, `--docker=host=${account.env.DOCKER_HOST}`], env);
    }
    runAs(root, ['docker', 'context', 'use', 'rootless'], env);
    expect((await select(env, docker)).description).toContain('(rootless)');
    expect((await select({ ...env, DOCKER_CONTEXT: 'rootful' }, docker)).description).toMatch(/^Docker \S+$/);
    const both = { ...env, DOCKER_CONTEXT: 'rootless', DOCKER_HOST: root.env.DOCKER_HOST };
    expect((await select(both, docker)).description).toMatch(/^Docker \S+$/);
    expect((await select({ ...env, DOCKER_CONTEXT: 'gone' }, docker)).error).toContain('docker context ls');
  });

  test.each(['ssh://me@elsewhere.invalid', 'tcp://elsewhere.invalid:2376'])('refuses %s', async (DOCKER_HOST) => {
    expect((await select({ DOCKER_HOST }, docker)).error).toContain('cannot mount your folders');
  });

  test('tells a user outside the docker group what to do', async () => {
    const { error } = await select({ DOCKER_HOST: root.env.DOCKER_HOST }, { ...docker, account: user });
    expect(error).toContain('Join the group "docker"');
  });
});
