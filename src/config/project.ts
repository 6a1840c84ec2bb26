import { join } from 'node:path';
import { userPath } from '../paths/user-path.ts';
import { UserError } from '../text/user-error.ts';
import type { Config } from './config.ts';
import { knownProjects } from './known-projects.ts';

export interface ProjectFlags {
  project?: string;
  state?: string;
}

/** Undefined when neither flag is given. */
export function projectDirectory({ project, state }: ProjectFlags, config: Config): string | undefined {
  if (project !== undefined && state !== undefined) throw new UserError('Give --project or --state, not both.');
  if (state === '') throw new UserError('--state is empty. Give it a folder; is a shell variable unset?');
  if (project === undefined) return state && userPath(state);
  if (!/^(?!\.\.?$)[\w.-]{1,100}$/.test(project)) {
    throw new UserError(
      `--project "${project}" is not a name. Use at most 100 letters, digits, ".", "_" and "-", or give a folder with --state.`,
    );
  }
  return join(config.projectsDirectory, project);
}

/** The project that the flags name, or else all. */
export function searchScope(flags: ProjectFlags, config: Config) {
  return {
    project: projectDirectory(flags, config),
    projectsDirectory: config.projectsDirectory,
    otherProjects: () => knownProjects(config.directory),
  };
}

/** Where a new task goes. */
export function projectOrDefault(flags: ProjectFlags, config: Config): string {
  const { project, state } = config.defaults ?? {};
  return (
    projectDirectory(flags, config) ??
    projectDirectory({ project, state: state && userPath(state, config.directory) }, config) ??
    join(config.projectsDirectory, 'default')
  );
}
