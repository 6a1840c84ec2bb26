import type { TaskSpec } from '../../schema/spec.ts';
import type { CodeTask } from '../code-task.ts';
import { disarm } from '../disarm.ts';
import { type Findings, findMarks, type Search } from '../find-repositories.ts';
import { rawPath } from '../raw-path.ts';
import { noteDisarming } from './notices.ts';

/** The repositories that the user has put among a task's results since its last attempt. */
export function usersRepositories(spec: TaskSpec): Promise<Findings> {
  return findMarks(searchOf(spec));
}

/** Returns the problem, if any may be armed still. */
export async function disarmOutputs(
  owner: CodeTask,
  known: Findings = { marks: [], unsearched: [] },
): Promise<string[]> {
  return noteDisarming(owner, await disarm(searchOf(owner.spec), known));
}

/** Only folders that were empty: another may be large, or shared with people and tasks that use git in it. */
function searchOf({ folders }: TaskSpec): Search {
  const sources = (wasEmpty: boolean): string[] =>
    folders.filter((folder) => Boolean(folder.wasEmpty) === wasEmpty).map(({ source }) => rawPath(source));
  return { roots: sources(true), skipped: sources(false) };
}
