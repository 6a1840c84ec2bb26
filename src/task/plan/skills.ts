import { realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Agent } from '../../agents/agent.ts';
import { guestSource } from '../../agents/kit/kit.ts';
import type { Config } from '../../config/config.ts';
import { findSkills } from '../../config/skills.ts';
import { isInside } from '../../paths/is-inside.ts';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { userPath } from '../../paths/user-path.ts';
import { freeName, type PlannedFolder, safeName } from '../../request/folders.ts';
import type { Mount } from '../../sandbox/engine.ts';
import { UserError } from '../../text/user-error.ts';

export interface Skills {
  /** Beyond the task's own folders. */
  mounts: Mount[];
  /** From where the agent looks, to each skill. */
  links: Record<string, string>;
}

/** A skill's name goes to the first that has it: from --skills, from the config, then ours. */
export function planSkills(folders: PlannedFolder[], config: Config, agent: Agent): Skills {
  const mounts: Mount[] = [];
  const targets = new Set(folders.map(({ target }) => target));
  const mount = (path: string): string => {
    const target = freeName(`/data/skills/${safeName(basename(path))}`, targets);
    mounts.push({ source: realpathSync(path), target, writable: false });
    return target;
  };
  const given = folders
    .filter(({ role }) => role === 'skills')
    .flatMap(({ source, target }) =>
      findSkills(source).map((name) => {
        // The host follows no link that a sandbox could have made, so only the config's skills may be links.
        if (!isInside(realpathSync(join(source, name)), source)) {
          throw new UserError(
            `The skill ${join(source, name)} is a link out of its folder. Give it a --skills of its own.`,
          );
        }
        return join(target, name);
      }),
    );
  const configured = [
    ...(config.skills ?? []).map((path) => [userPath(path, config.directory), `${config.file}: skills:`]),
    [join(config.directory, 'skills')],
  ].flatMap(([folder = '', label]) => findSkills(folder, label).map((name) => mount(join(folder, name))));
  const own = findSkills(join(guestSource, 'skills')).map((name) => `${sandboxPaths.guest}/skills/${name}`);
  const names = new Set<string>();
  const linkTo = (path: string): [string, string] => [
    join(sandboxPaths.home, agent.skillsDirectory, freeName(basename(path), names)),
    path,
  ];
  return { mounts, links: Object.fromEntries([...given, ...configured, ...own].map(linkTo)) };
}
