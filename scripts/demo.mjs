// Plain JavaScript with no imports but Node's own, since it runs straight after `git clone`.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const { engines, devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

const oldestNode = engines.node.replace('>=', '');
if (process.versions.node.localeCompare(oldestNode, 'en', { numeric: true }) < 0) {
  fail(`codeflower needs Node ${oldestNode} or later, and this is ${process.version}. Get it at https://nodejs.org.`);
}
if (!Object.keys(devDependencies).every((name) => existsSync(join(root, 'node_modules', name, 'package.json')))) {
  npm('Installing the npm packages.', ['ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error']);
}
npm('Building codeflower.', ['run', '--silent', 'build']);

const { tsImport } = await import('tsx/esm/api');
await tsImport('./demo/main.ts', import.meta.url);

function npm(announcement, words) {
  console.log(announcement);
  const { status, error } = spawnSync('npm', words, { cwd: root, stdio: 'inherit' });
  if (status !== 0)
    fail(`"npm ${words.join(' ')}" failed${error ? `: ${error.message}` : ''}. Mend that, and run the demo again.`);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
