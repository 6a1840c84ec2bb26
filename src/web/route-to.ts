import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { type BatchFolder, batchesIn, batchFolder } from '../batches/batch-folder.ts';
import type { Config } from '../config/config.ts';
import { rememberProject } from '../config/known-projects.ts';
import { type ProjectFlags, searchScope } from '../config/project.ts';
import { userPath } from '../paths/user-path.ts';
import { isProposalName, locateProposal } from '../proposals/proposal-folder.ts';
import { projectsIn } from '../store/find-task.ts';
import { locateTask } from '../task/plan/continued-task.ts';
import { UserError } from '../text/user-error.ts';
import { routeOf } from './routes.ts';

/** Where the page shows what a person has named: a task, a run, a batch or a proposal. */
export function routeTo(name: string | undefined, flags: ProjectFlags, config: Config): string {
  const scope = searchScope(flags, config);
  if (name === undefined) {
    const [project] = scope.project ? projectsIn(scope) : [];
    return project ? routeOf({ project, directory: project }) : '/';
  }
  const folder = isProposalName(name) ? locateProposal(name, flags, config) : locateWork(name, flags, config);
  // The page shows only the projects that it knows of.
  rememberProject(config, folder.project);
  return routeOf(folder);
}

function locateWork(name: string, flags: ProjectFlags, config: Config): Pick<BatchFolder, 'project' | 'directory'> {
  try {
    return locateTask(name, flags, config);
  } catch (error) {
    const path = userPath(name);
    if (basename(dirname(path)) === 'batches' && existsSync(path)) return batchFolder(realpathSync(path));
    const [batch, other] = projectsIn(searchScope(flags, config))
      .flatMap(batchesIn)
      .filter((each) => each.name === name);
    if (other) throw new UserError(`Several projects have a batch "${name}". Give its folder, or its --project.`);
    if (batch) return batch;
    throw error;
  }
}
