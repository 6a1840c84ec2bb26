import { loadConfig } from '../../config/config.ts';
import { repositoryAround } from '../../git/source.ts';
import { userPath } from '../../paths/user-path.ts';
import type { Participant } from '../../runs/plan/plan-schema.ts';
import { planReview } from '../../runs/review-plan.ts';
import { launch, type RunFlags, usualParticipant } from './launch.ts';

interface ReviewFlags extends RunFlags {
  reviewer?: Participant[];
  base?: string;
  include?: string[];
  focus?: string;
}

export async function reviewCommand(branch: string | undefined, flags: ReviewFlags): Promise<void> {
  const [config, repository] = await Promise.all([loadConfig(flags.config), repositoryAround(process.cwd())]);
  const { base, focus, reviewer: reviewers = [usualParticipant(flags, config)] } = flags;
  const include = flags.include?.map((path) => userPath(path));
  const plan = planReview({ repository, branch, base, include, focus, reviewers });
  await launch(plan, flags, config);
}
