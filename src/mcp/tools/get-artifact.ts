import { changedFilesOf } from '../../git/changes.ts';
import { sectionsAsText } from '../../runs/describe-run.ts';
import { said, text } from '../../runs/plan/plan-schema.ts';
import { readRun } from '../../runs/read-run.ts';
import type { Source } from '../../schema/spec.ts';
import { resultOf } from '../../schema/task-state.ts';
import { readState } from '../../store/journal.ts';
import { isRun, readSpec, type TaskFolder } from '../../store/task-folder.ts';
import { UserError } from '../../text/user-error.ts';
import { standingOf } from '../../work/standing.ts';
import { pageCursors, pagedReply } from '../paged-reply.ts';
import { proposalNamed, workNamed } from '../subject.ts';
import { id, tool } from '../tool.ts';
import { evidenceOf, finishedCalls } from '../work-status.ts';

interface Artifact {
  text: string;
  facts: object;
  /** The code that it made, or ended with. */
  commit?: string | undefined;
}

export const getArtifact = tool(
  "Reads the result, a step's whole output, or a proposal, in pages of 24 kB. The changed files are those of the recorded commit.",
  { id, artifactId: said(text, '"result", "proposal", or one that codeflower_get_run lists'), ...pageCursors },
  async ({ id, artifactId, ...cursors }, context) => {
    const heading = `Artifact "${artifactId}" of ${id}`;
    if (artifactId === 'proposal') {
      const { revision, sections } = proposalNamed(id, context);
      return pagedReply(heading, { artifactId, revision }, sectionsAsText(sections), [], cursors);
    }
    const task = workNamed(id, context);
    const { text, facts, commit } = await (artifactId === 'result' ? finalResult(task) : stepResult(task, artifactId));
    const source: Source | undefined = readSpec(task).clone;
    const files = source && commit ? await changedFilesOf(source.repository, source.start, commit) : [];
    return pagedReply(heading, { artifactId, ...facts, commit }, text, files, cursors);
  },
);

async function finalResult(task: TaskFolder): Promise<Artifact> {
  const { state, outcome, exitCode, summary = '', report } = await standingOf(task);
  if (!outcome) throw new UserError(`${task.id} has no result yet: it is ${state}. Wait with codeflower_get_run.`);
  const recorded = await readState(task);
  const result = exitCode === undefined ? undefined : resultOf(recorded);
  const { commit, branch } = recorded.commit ?? {};
  return { text: result?.summary ?? summary, facts: { outcome, report, branch, checks: result?.checks }, commit };
}

async function stepResult(task: TaskFolder, key: string): Promise<Artifact> {
  const calls = isRun(task) ? finishedCalls((await readRun(task)).calls) : [];
  const call = calls.find((each) => each.key === key);
  if (!call?.result)
    throw new UserError(
      `${task.id} has no artifact "${key}". Choose from: ${['result', ...calls.map((each) => each.key)].join(', ')}.`,
    );
  const { text, commit, checks } = call.result;
  return { text, commit, facts: { ...evidenceOf(call), checks } };
}
