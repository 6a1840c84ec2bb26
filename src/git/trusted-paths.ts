import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesNamedBy } from '../paths/named-files.ts';
import { userPath } from '../paths/user-path.ts';
import type { Repository } from './repository.ts';
import { settingOf } from './settings.ts';

/** What the user's git runs or obeys, and which may lie among the files that the agent edits. */
export interface TrustedPaths {
  /** These two need not exist, and may lead through links. */
  folders: string[];
  files: string[];
  /** Files that exist, and that a hook or a setting seems to use. */
  likely: string[];
  /** The hooks and the settings that start a program, which may in turn run anything. */
  programs: string[];
}

const programKeys =
  /^(core\.(fsmonitor|sshcommand|askpass)|diff\.external|(filter|diff|merge|hook)\..+\.(clean|smudge|process|textconv|command|driver))$/;
const otherCommandKeys = /^(core\.(editor|pager)|sequence\.editor|(alias|pager)\..+|credential\.(.+\.)?helper)$/;
const includeKeys = /^include(if\..+)?\.path$/;
const hookManagerFiles = ['.pre-commit-config.yaml', 'lefthook.yml', '.lefthook.yml', 'lefthook-local.yml'];

export function trustedPaths({ settings, workTree, gitDirectory, commonDirectory }: Repository): TrustedPaths {
  const hooksPath = settingOf(settings, 'core.hookspath');
  const hooksFolder = hooksPath ? userPath(hooksPath, workTree) : join(commonDirectory, 'hooks');
  const names = existsSync(hooksFolder) && statSync(hooksFolder).isDirectory() ? readdirSync(hooksFolder) : [];
  const hooks = names.filter((name) => !name.includes('.'));
  // husky's hooks, in .husky/_, run the scripts one folder up.
  const isHusky = basename(hooksFolder) === '_' && dirname(hooksFolder) !== workTree;
  const programs = settings.filter(
    ({ key, value }) => programKeys.test(key) && !/^(true|false|git-lfs .*|)$/.test(value),
  );
  const commands = [...programs, ...settings.filter(({ key }) => otherCommandKeys.test(key))].map(({ value }) => value);
  return {
    folders: [gitDirectory, commonDirectory, hooksFolder, ...(isHusky ? [dirname(hooksFolder)] : [])],
    files: [
      ...new Set(settings.map(({ file }) => userPath(file, workTree))),
      ...settings.filter(({ key }) => includeKeys.test(key)).map(({ file, value }) => userPath(value, dirname(file))),
      ...hooks.map((name) => join(hooksFolder, name)),
    ],
    likely: [...commands, ...(hooks.length > 0 ? hookManagerFiles : [])].flatMap((text) =>
      filesNamedBy(text, workTree),
    ),
    programs: [...hooks, ...programs.map(({ key }) => key)],
  };
}
