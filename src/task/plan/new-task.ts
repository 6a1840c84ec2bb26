import { mkdirSync, rmdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { chooseAgent } from '../../agents/catalog.ts';
import type { Config } from '../../config/config.ts';
import { projectOrDefault, rememberProject } from '../../config/project.ts';
import { isInside } from '../../paths/is-inside.ts';
import { type PlannedFolder, planFolders } from '../../request/folders.ts';
import { planIsolation } from '../../request/isolation.ts';
import type { TaskRequest } from '../../request/request.ts';
import { inodeOf, isEmptyFolder } from '../../sandbox/guards/mounts.ts';
import { distrustWritablePath, refuseUnsafeFolders } from '../../sandbox/guards/unsafe-folders.ts';
import { removeScratch } from '../../sandbox/scratch.ts';
import { storedFormat, type TaskSpec } from '../../schema/spec.ts';
import { emptyState } from '../../schema/task-state.ts';
import { createTaskFolder, leaseTask, type TaskFolder, unwritableProject, writeSpec } from '../../store/task-folder.ts';
import { refuseHostPaths } from '../sandbox/script.ts';
import { type Choices, makeChoices, type TaskPlan } from './plan.ts';

/** Checks everything first, and only then makes the task's folder. */
export async function planNewTask(prompt: string, flags: TaskRequest, config: Config): Promise<TaskPlan> {
  const { agent, project, asked, isolation, choices } = await checkNewTask(flags, config);
  const fields = { prompt, agent, wantsReport: !flags.skipReport, isolation, team: flags.team };
  if (flags.clone || flags.include) {
    const { makeCloneTask } = await import('./clone-task.ts');
    return { ...choices, ...(await makeCloneTask(project, fields, asked, flags, config)) };
  }
  return { ...choices, ...(await makeTask(createTaskFolder(project), fields, asked, config)) };
}

/** Changes nothing on disk. What is only proposed leaves this process's PATH alone too. */
export async function checkNewTask(flags: TaskRequest, config: Config, { isOnlyProposed = false } = {}) {
  const agent = chooseAgent(flags.agent, config);
  const project = projectOrDefault(flags, config);
  const asked = planFolders(flags, config);
  const isolation = planIsolation(flags, config, project);
  refuseUnsafeFolders(asked, config, project, isolation);
  if (!isOnlyProposed) distrustWritablePath(asked, config, project);
  const choices = await makeChoices(flags, config, agent, { folders: asked, isolation }, emptyState, project);
  await refuseHostPaths(choices.settings, asked);
  return { agent, project, asked, isolation, choices };
}

/** Fills a new task's folder, and takes its lease. */
export async function makeTask(
  task: TaskFolder,
  fields: Omit<TaskSpec, 'format' | 'id' | 'createdAt' | 'folders'>,
  asked: PlannedFolder[],
  config: Config,
): Promise<Omit<TaskPlan, keyof Choices>> {
  const made: string[] = [];
  const undo = async (): Promise<void> => {
    await removeScratch(task.directory);
    for (const path of made.reverse()) removeIfEmpty(path);
  };
  try {
    const ownOutput: PlannedFolder = {
      role: 'output',
      source: task.output,
      target: '/data/output/results',
      writable: true,
    };
    const planned = asked.some(({ role }) => role === 'output') ? asked : [...asked, ownOutput];
    for (const { source } of planned.filter(({ role }) => role === 'output')) made.push(...makeFolders(source));
    const folders = planned.map((folder) => ({
      ...folder,
      inode: isInside(folder.source, task.records) ? undefined : inodeOf(folder.source),
      wasEmpty: (folder.role === 'output' && isEmptyFolder(folder.source)) || undefined,
    }));
    const createdAt = new Date().toISOString();
    const spec: TaskSpec = { format: storedFormat, id: task.id, createdAt, ...fields, folders };
    const lease = leaseTask(task);
    writeSpec(task, spec);
    rememberProject(config, task.project);
    return { task, spec, lease, isNew: true, followUp: undefined, stateBefore: emptyState, undo };
  } catch (error) {
    await undo();
    throw unwritableProject(task.project, error);
  }
}

/** Returns those that it made, outermost first. */
function makeFolders(path: string): string[] {
  const first = mkdirSync(path, { recursive: true });
  const made: string[] = [];
  for (let folder = path; first && isInside(folder, first); folder = dirname(folder)) made.unshift(folder);
  return made;
}

function removeIfEmpty(path: string): void {
  try {
    rmdirSync(path);
  } catch {
    // Something has been put in it, and stays.
  }
}
