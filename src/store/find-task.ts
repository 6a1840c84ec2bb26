import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../schema/user-error.ts';
import { type TaskFolder, taskFolder } from './task-folder.ts';

export interface SearchScope {
  projectsDirectory: string;
  /** Look only here. */
  project?: string | undefined;
}

/** Finds a task by its folder, by the start of its ID, or as `last`: the one that was started or continued last. */
export function findTask(name: string, path: string, scope: SearchScope): TaskFolder {
  if (name !== 'last' && isTask(path)) return taskFolder(realpathSync(path));
  const where = scope.project ?? scope.projectsDirectory;
  if (!/^(last|[0-9a-f]+)$/i.test(name)) {
    throw new UserError(`${path} is not a task's folder. Give PROJECT/tasks/ID, an ID, or "last".`);
  }
  const projects = scope.project ? [scope.project] : entriesOf(scope.projectsDirectory);
  const tasks = projects.flatMap((project) => entriesOf(join(project, 'tasks'))).map(taskFolder);
  const found = tasks.filter(
    ({ id, directory }) => (name === 'last' || id.startsWith(name.toLowerCase())) && isTask(directory),
  );
  const [task, ...others] = name === 'last' ? latest(found) : found;
  if (!task)
    throw new UserError(`There is no task "${name}" in ${where}. Give its folder, or its --project or --state.`);
  if (others.length > 0) {
    const folders = found.slice(0, 10).map(({ directory }) => `\n  ${directory}`);
    throw new UserError(`"${name}" fits ${found.length} tasks. Give one of their folders:${folders.join('')}`);
  }
  return taskFolder(realpathSync(task.directory));
}

function latest(tasks: TaskFolder[]): TaskFolder[] {
  const timeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const timed = tasks.map((task) => ({ task, time: Math.max(timeOf(task.journal), timeOf(task.submission)) }));
  return timed
    .sort((a, b) => b.time - a.time)
    .slice(0, 1)
    .map(({ task }) => task);
}

function isTask(directory: string): boolean {
  return existsSync(taskFolder(directory).spec);
}

function entriesOf(directory: string): string[] {
  return existsSync(`${directory}/.`) ? readdirSync(directory).map((name) => join(directory, name)) : [];
}
