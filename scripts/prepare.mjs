// npm runs this before it packs or links the folder, and for an install from a git URL.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { installAndBuild, root } from './install-and-build.mjs';

// For `npm install --global GIT_URL`, npm means to install the clone's packages first, but that inner install is global too.
// It fetches nothing, and puts a link to the clone where the package is about to be unpacked. Then npm deletes the clone.
const target = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/codeflower');
const isLinkedByMistake = basename(root).startsWith('git-clone') && existsSync(target) && realpathSync(target) === root;
const isInnerInstall = '_PACOTE_NO_PREPARE_' in process.env;

if (!(isLinkedByMistake && isInnerInstall)) {
  if (isLinkedByMistake) {
    unlinkSync(target);
    mkdirSync(target);
  }
  installAndBuild(() => undefined);
}
