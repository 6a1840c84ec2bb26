import { loadConfig } from '../../config/config.ts';
import { userPath } from '../../config/user-path.ts';
import { splitList, textOf } from '../../git/raw-path.ts';
import { gitBytes } from '../../git/run-git.ts';
import { repositoryAround } from '../../git/source.ts';
import type { Participant } from '../../runs/plan/plan-schema.ts';
import { planReview } from '../../runs/review-plan.ts';
import { nameSome } from '../../schema/wording.ts';
import { printError } from '../../terminal/output.ts';
import { launch, type RunFlags, usualParticipant } from './launch.ts';

interface ReviewFlags extends RunFlags {
  reviewer?: Participant[];
  base?: string;
  include?: string[];
  focus?: string;
}

export async function reviewCommand(
  branch: string | undefined,
  { check: checks, ...flags }: ReviewFlags,
): Promise<void> {
  const [config, repository] = await Promise.all([loadConfig(flags.config), repositoryAround(process.cwd())]);
  const { base, focus, reviewer: reviewers = [usualParticipant(config)] } = flags;
  const include = flags.include?.map((path) => userPath(path));
  const plan = await planReview({ repository, branch, base, include, focus, reviewers, checks });
  const untracked =
    branch || include ? [] : splitList(await gitBytes(repository, ['ls-files', '-zo', '--exclude-standard']));
  if (untracked.length > 0)
    printError(`Untracked files are left out: ${nameSome(untracked.map(textOf))}. Name them with --include.`);
  await launch(plan, flags, config);
}
