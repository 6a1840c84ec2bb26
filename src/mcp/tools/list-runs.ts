import * as z from 'zod/mini';
import { searchScope } from '../../config/project.ts';
import { isInside } from '../../paths/is-inside.ts';
import { listProposals } from '../../proposals/proposal-folder.ts';
import { repositoryOf } from '../../proposals/propose.ts';
import { readProposal } from '../../proposals/read-proposal.ts';
import { said, yesOrNo } from '../../runs/plan/plan-schema.ts';
import { readRunSpec } from '../../runs/run-spec.ts';
import { tasksWithId } from '../../store/find-task.ts';
import { isRun, readSpec, type TaskFolder } from '../../store/task-folder.ts';
import { UserError } from '../../text/user-error.ts';
import { standingReader } from '../../work/standing.ts';
import { moreLine, pageOfList } from '../paging.ts';
import { cursor, linesOf, tool } from '../tool.ts';

interface Entry {
  id: string;
  kind: 'proposal' | 'run' | 'task';
  /** The outcome, once it has one. */
  state: string;
  title: string | undefined;
  createdAt: string;
}

export const listRuns = tool(
  "Lists this repository's proposals, runs and tasks, the latest first.",
  { unfinished: said(z.optional(yesOrNo), 'only those that are not done'), cursor: cursor('the last nextCursor') },
  async ({ unfinished, cursor }, { flags, config }) => {
    const repository = repositoryOf(process.cwd());
    const scope = searchScope(flags, config);
    const proposals = readable(listProposals(scope), readProposal).filter((each) => each.repository === repository);
    const proposed = new Set(proposals.map(({ started }) => started?.directory));
    const entries = proposals
      .filter(({ started }) => !started)
      .map(
        ({ id, state, title, proposedAt }): Entry => ({ id, kind: 'proposal', state, title, createdAt: proposedAt }),
      );
    const standingOf = standingReader();
    for (const { task, createdAt, sources } of readable(tasksWithId('', scope), originOf)) {
      if (!proposed.has(task.directory) && !sources.some((source) => isInside(source, repository))) continue;
      const { outcome, state = 'unknown', title } = (await standingOf(task)) ?? {};
      entries.push({ id: task.id, kind: isRun(task) ? 'run' : 'task', state: outcome ?? state, title, createdAt });
    }
    const wanted = entries
      .filter(({ state }) => !unfinished || state !== 'done')
      .sort((a, b) => b.createdAt.localeCompare(a.createdAt));
    const [runs, nextCursor] = pageOfList(wanted, cursor, 20);
    const lines = runs.map(({ id, kind, state, title }) => `${id} ${kind}, ${state}: ${title}`);
    return {
      summary: linesOf(...lines, moreLine('cursor', nextCursor)) || `There are none for ${repository}.`,
      data: { repository, runs, nextCursor },
    };
  },
);

function originOf(task: TaskFolder): { task: TaskFolder; createdAt: string; sources: string[] } {
  const { createdAt, clone, folders } = readSpec(task);
  const repository = isRun(task) ? readRunSpec(task).source.repository : clone?.repository;
  const sources = repository ? [repository] : folders.filter(({ role }) => role === 'code').map(({ source }) => source);
  return { task, createdAt, sources };
}

/** One damaged record must not hide the others. */
function readable<Folder, Value>(folders: Folder[], read: (folder: Folder) => Value): Value[] {
  return folders.flatMap((folder) => {
    try {
      return [read(folder)];
    } catch (error) {
      if (error instanceof UserError) return [];
      throw error;
    }
  });
}
