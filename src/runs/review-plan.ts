import { freeName } from '../config/folders.ts';
import type { Repository } from '../git/repository.ts';
import { git } from '../git/run-git.ts';
import { takeSource } from '../git/source.ts';
import { UserError } from '../schema/user-error.ts';
import { detectBaseBranch, localFirst } from './base-branch.ts';
import type { Participant, RunPlan } from './plan/plan-schema.ts';

export interface ReviewRequest {
  repository: Repository;
  /** Absent for the user's checkout as it is. */
  branch: string | undefined;
  base: string | undefined;
  /** Absolute. */
  include: string[] | undefined;
  focus: string | undefined;
  reviewers: Participant[];
  checks: string[] | undefined;
}

/** Of uncommitted changes if there are any and no base is named, else of all since the branch left its base. */
export async function planReview({
  repository,
  branch,
  base,
  include,
  focus,
  reviewers,
  checks,
}: ReviewRequest): Promise<RunPlan> {
  const { workTree: path } = repository;
  const revision = branch && localFirst(repository, branch);
  const { head, start } = await takeSource({ folder: path, revision, include, uncommitted: !branch });
  const against = base ?? (branch || start === head ? await detectBaseBranch(repository) : head);
  const tip = (await takeSource({ folder: path, revision: localFirst(repository, against) })).head;
  const fork = await git(repository, ['merge-base', tip, head]).catch(() => tip);
  if (fork === start)
    throw new UserError(
      `There is nothing to review: ${branch ?? 'your checkout'} has no changes beyond ${against}. Name untracked files with --include, or another --base.`,
    );
  const taken = new Set<string>();
  const participants = Object.fromEntries(
    reviewers.map((reviewer) => [freeName(reviewer.agent.replace(/^\P{L}|[^\w-]/gu, 'x'), taken), reviewer]),
  );
  return {
    goal: [
      `Review ${branch ? `the branch ${branch}` : 'the current changes'}. Report findings, and edit nothing.`,
      focus,
    ]
      .filter(Boolean)
      .join('\n\n'),
    participants,
    source: { path, revision, include, base: fork },
    steps: [
      { kind: 'review', by: Object.keys(participants) },
      ...(checks ? [{ kind: 'check' as const, needs: [], checks }] : []),
    ],
  };
}
