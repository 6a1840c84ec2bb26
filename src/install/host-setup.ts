import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { AgentLayout } from '../agents/layout.ts';
import { layoutOf, layouts } from '../agents/layouts.ts';
import type { Config } from '../config/config.ts';
import { findProgram } from '../paths/find-program.ts';
import { UserError } from '../text/user-error.ts';
import { hostSkill } from './host-skill.ts';
import { listInstalled } from './installer.ts';
import type { Item } from './item.ts';
import { serverVariables } from './server-variables.ts';

export const setupOwner = 'codeflower init';
export const server = { command: 'codeflower', args: ['mcp'] };
const storySkill = 'codeflower-story';
/** A person has five minutes to answer a confirmation, within one call. */
const callSeconds = 7 * 60;

/** A host is an agent of the user's own, in whose conversation runs are proposed. */
export interface Setup {
  hosts: string[];
  hasStory: boolean;
}

/** All that `init` puts into a project. */
export function itemsOf(root: string, { hosts, hasStory }: Setup, config: Config): Item[] {
  const value = { ...server, variables: serverVariables(config), callSeconds };
  const skills = ['codeflower', ...(hasStory ? [storySkill] : [])];
  const projects = hosts.map((id) => layoutOf(id).project);
  const entries = projects.map(({ mcp: { files, table, entry } }) => ({
    path: files.find((file) => existsSync(join(root, file))) ?? files[0],
    key: [table, 'codeflower'],
    value: entry(value),
  }));
  const files = [...new Set(projects.map((project) => project.skills))].flatMap((folder) =>
    skills.map((name) => ({ path: `${folder}/${name}/SKILL.md`, content: hostSkill(name) })),
  );
  return [...entries, ...files];
}

export function installedSetup(root: string): Setup {
  const paths = listInstalled(root).flatMap(({ owner, path }) => (owner === setupOwner ? path : []));
  return {
    hosts: hostsWhere(({ project }) => project.mcp.files.some((file) => paths.includes(file))),
    hasStory: paths.some((path) => path.endsWith(`/${storySkill}/SKILL.md`)),
  };
}

/** Those that are named, or else on the PATH. A host that is set up already stays so. */
export function chooseHosts(named: string[] | undefined, earlier: string[]): string[] {
  const known = [...layouts.keys()];
  const wanted =
    named?.flatMap((list) => list.toLowerCase().match(/[^\s,]+/g) ?? list) ??
    hostsWhere(({ program }) => findProgram(program.name) !== undefined);
  const unknown = wanted.find((id) => !known.includes(id));
  if (unknown) throw new UserError(`"${unknown}" cannot be set up. Give --providers from: ${known.join(', ')}.`);
  const hosts = known.filter((id) => wanted.includes(id) || earlier.includes(id));
  if (hosts.length > 0) return hosts;
  throw new UserError(`None of ${known.join(', ')} is on the PATH. Install one, or name it with --providers.`);
}

function hostsWhere(test: (layout: AgentLayout) => boolean): string[] {
  return [...layouts].flatMap(([id, layout]) => (test(layout) ? id : []));
}
