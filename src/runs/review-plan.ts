import type { Repository } from '../git/repository.ts';
import { freeName } from '../request/folders.ts';
import { localFirst } from './base-branch.ts';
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
}

/** Of all since the branch left its base. For the user's checkout, that includes uncommitted changes. */
export function planReview({ repository, branch, base, include, focus, reviewers }: ReviewRequest): RunPlan {
  const { workTree: path } = repository;
  const revision = branch && localFirst(repository, branch);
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
    source: { path, revision, include, base },
    steps: [{ kind: 'review', by: Object.keys(participants) }],
  };
}
