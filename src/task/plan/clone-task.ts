import { join } from 'node:path';
import type { Config } from '../../config/config.ts';
import { createClone } from '../../git/clone/clone-folder.ts';
import { forget } from '../../git/restore-point.ts';
import { takeSource } from '../../git/source.ts';
import { isInside } from '../../paths/is-inside.ts';
import { realLocation } from '../../paths/real-location.ts';
import { userPath } from '../../paths/user-path.ts';
import type { PlannedFolder } from '../../request/folders.ts';
import type { TaskRequest } from '../../request/request.ts';
import { removeScratch } from '../../sandbox/scratch.ts';
import { createTaskFolder } from '../../store/task-folder.ts';
import { UserError } from '../../text/user-error.ts';
import { shellWord } from '../../text/wording.ts';
import { makeTask } from './new-task.ts';

/** For `task --clone`: as `makeTask`, with a private clone in place of the one --code folder. */
export async function makeCloneTask(
  project: string,
  fields: Parameters<typeof makeTask>[1],
  asked: PlannedFolder[],
  flags: TaskRequest,
  config: Config,
): ReturnType<typeof makeTask> {
  if (!flags.clone) throw new UserError('--include names files for a private clone. Add --clone, or leave it out.');
  const [code, second] = asked.filter(({ role }) => role === 'code');
  if (!code || second)
    throw new UserError('--clone needs exactly one --code, the repository. Give any other as --input.');
  const include = flags.include?.map((name) => includedPath(name, code.source));
  const source = flags.pinned ?? (await takeSource({ folder: code.source, uncommitted: true, include }));
  if (source.repository !== code.source)
    throw new UserError(
      `--clone copies a whole repository. To allow that, give --code ${shellWord(source.repository)}`,
    );

  const task = createTaskFolder(project);
  const dropReferences = (): Promise<unknown> =>
    Promise.allSettled([forget({ home: { gitDirectory: join(source.repository, '.git') }, name: task.id })]);
  try {
    const { clone, folder } = await createClone(task, source, `codeflower/${task.id}`);
    const folders = asked.map((each) => (each === code ? folder : each));
    const made = await makeTask(task, { ...fields, clone: { ...clone, included: flags.include } }, folders, config);
    return { ...made, undo: () => dropReferences().then(made.undo) };
  } catch (error) {
    await Promise.all([dropReferences(), removeScratch(task.directory)]);
    throw error;
  }
}

/** Relative to the current folder if that leads into the repository, and else to the repository. */
function includedPath(name: string, repository: string): string {
  const path = userPath(name);
  return isInside(realLocation(join(path, '..')), repository) || realLocation(path) === repository
    ? path
    : userPath(name, repository);
}
