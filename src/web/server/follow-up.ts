import type { Config } from '../../config/config.ts';
import { propose } from '../../proposals/propose.ts';
import type { Proposal } from '../../proposals/read-proposal.ts';
import { parseRequest } from '../../proposals/request.ts';
import { readRun } from '../../runs/read-run.ts';
import type { TaskFolder } from '../../store/task-folder.ts';

/** The same team and steps for a new goal, from the run's code and document. Like any proposal, it starts nothing. */
export async function proposeFollowUp(run: TaskFolder, goal: string, config: Config): Promise<Proposal> {
  const { spec, commit } = await readRun(run);
  const { source, keep_code: _, ...plan } = spec.plan;
  const { repository, start } = spec.source;
  const request = parseRequest({
    plan: {
      ...plan,
      goal,
      continue_from: run.id,
      ...(commit === start && { source: { ...source, path: repository } }),
    },
  });
  return propose(request, { from: repository }, { state: run.project }, config);
}
