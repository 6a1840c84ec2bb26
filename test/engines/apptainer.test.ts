import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { enginesFolder, folderFor, folderImage, root, runAs, user } from '../support/engines.ts';
import { runSandbox, trySandbox } from './sandbox.ts';

const installation = join(enginesFolder, 'apptainer');
const apptainer = { engine: 'apptainer', image: folderImage } as const;

/** A PATH on which `name` is the real Apptainer, with a site's changes to apptainer.conf. */
function siteWith(name: string, edit: (settings: string) => string) {
  const folder = folderFor(root);
  writeFileSync(join(folder, 'site.conf'), edit(readFileSync(`${installation}/etc/apptainer/apptainer.conf`, 'utf8')));
  const script = `#!/bin/sh\nexec ${enginesFolder}/bin/apptainer --config ${folder}/site.conf "$@"\n`;
  writeFileSync(join(folder, name), script, { mode: 0o755 });
  return { PATH: `${folder}:/usr/bin:/bin` };
}

describe('Apptainer', () => {
  test.each([root, user])("leaves out the site's binds for uid $uid", async (account) => {
    const shared = folderFor(root);
    writeFileSync(join(shared, 'secret'), '');
    const env = siteWith('apptainer', (settings) => `${settings}\nbind path = ${shared}:/mnt\n`);
    expect(runAs(account, ['apptainer', 'exec', '--no-privs', folderImage, 'ls', '/mnt'], env)).toBe('secret\n');
    expect((await runSandbox({ ...apptainer, account }, 'ls /mnt', { env })).stdout).toBe('');
  });

  test('enforces limits where it may make a cgroup', async () => {
    const env = siteWith('apptainer', (settings) => settings.replace('systemd cgroups = yes', 'systemd cgroups = no'));
    const script = 'head -c 200M /dev/zero | tail -n 1 >/dev/null; echo $?';
    const result = await runSandbox({ ...apptainer, account: root }, script, { env, cpus: 1, memoryBytes: 64 << 20 });
    expect(result).toMatchObject({ stdout: '137\n', notices: [] });
  });

  test('is also found under the name singularity', async () => {
    const env = siteWith('singularity', (settings) => settings);
    expect((await runSandbox({ ...apptainer, account: user }, 'echo ran', { env })).stdout).toBe('ran\n');
  });

  test('names an image that is missing or damaged', async () => {
    const image = join(folderFor(user), 'image.sif');
    const start = () => trySandbox({ engine: 'apptainer', image, account: user }, ':');
    expect((await start()).error).toContain(`The image ${image} does not exist`);
    writeFileSync(image, 'not an image');
    expect((await start()).error).toMatch(/^(Apptainer could not unpack|The image) .*image\.sif/);
  });
});
