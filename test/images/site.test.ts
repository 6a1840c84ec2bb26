import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { makePackage, runSandbox } from '../engines/sandbox.ts';
import { enginesFolder, root, runAs, user } from '../support/engines.ts';
import { outsideHost, startSite } from '../support/site.ts';

const archive = join(enginesFolder, 'stand-in-base.tar');

/** A conda channel with one package, which has the file that the build adds the site's authority to. */
function channelFiles(folder) {
  const index = { name: 'tiny', version: '1', build: '0', build_number: 0, depends: [], subdir: 'noarch' };
  const contents = { 'info/index.json': JSON.stringify(index), 'info/files': 'ssl/cacert.pem\n', 'ssl/cacert.pem': '' };
  for (const [name, text] of Object.entries(contents)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const tarball = execFileSync('tar', ['cj', ...Object.keys(contents)], { cwd: folder });
  const record = { ...index, size: tarball.length, sha256: createHash('sha256').update(tarball).digest('hex') };
  return {
    '/lab/noarch/tiny-1-0.tar.bz2': tarball,
    '/lab/noarch/repodata.json': JSON.stringify({ packages: { 'tiny-1-0.tar.bz2': record } }),
    '/lab/linux-64/repodata.json': '{"packages": {}}',
  };
}

test.each(['docker', 'podman', 'apptainer'])(
  "%s builds through the site's proxy, and the image trusts the site's bundle",
  async (engine) => {
    const files = {};
    const site = await startSite(files);
    Object.assign(files, channelFiles(site.folder));
    chmodSync(site.folder, 0o755);
    const packageFolder = makePackage();
    writeFileSync(
      join(packageFolder, 'images/environment.yml'),
      `# ${site.folder}\nchannels: [https://${outsideHost}/lab, nodefaults]\ndependencies: [tiny]\n`,
    );
    if (engine === 'podman') runAs(root, ['podman', 'load', '--input', archive]);
    const base = engine === 'apptainer' ? `docker-archive:${archive}` : 'stand-in-base:latest';
    const env = { HTTPS_PROXY: site.proxy, REQUESTS_CA_BUNDLE: site.bundle };
    const options = { request: { kind: 'default', base }, packageFolder, env };
    // Without FUSE, Apptainer does not spend a minute on packing the image.
    const account = engine === 'apptainer' ? user : root;
    const { stdout, image } = await runSandbox({ engine, account }, 'cat "$SSL_CERT_FILE"; env', options);
    if (engine !== 'apptainer') onTestFinished(() => void runAs(root, [engine, 'rmi', '--force', image.name]));
    expect(site.paths).toContain('/lab/noarch/tiny-1-0.tar.bz2');
    expect(stdout).toContain(readFileSync(site.bundle, 'utf8'));
    expect(stdout).not.toContain(site.proxy);
  },
);
