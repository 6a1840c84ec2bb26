// Plain JavaScript with no imports but Node's own, since it runs straight after `git clone`.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = resolve(fileURLToPath(import.meta.url), '../..');

/** Installs the npm packages if one is missing, and builds. Exits on a failure. */
export function installAndBuild(announce) {
  const { engines, devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const oldestNode = engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(oldestNode, 'en', { numeric: true }) < 0) {
    fail(`codeflower needs Node ${oldestNode} or later, and this is ${process.version}. Get it at https://nodejs.org.`);
  }
  if (!Object.keys(devDependencies).every((name) => existsSync(join(root, 'node_modules', name, 'package.json')))) {
    announce('Installing the npm packages.');
    npm(['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error']);
  }
  announce('Building codeflower.');
  npm(['run', '--silent', 'build']);
}

/** The flags undo what an outer `npm install --global` hands down in the environment. */
function npm(words) {
  const here = ['--global=false', '--location=project', `--prefix=${root}`];
  const { status, error } = spawnSync('npm', [...words, ...here], { cwd: root, stdio: 'inherit' });
  if (status !== 0)
    fail(`"npm ${words.join(' ')}" failed${error ? `: ${error.message}` : ''}. Mend that, and try again.`);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
