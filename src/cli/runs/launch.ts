import type { Config } from '../../config/config.ts';
import { projectOrDefault } from '../../config/project.ts';
import type { TaskRequest } from '../../request/request.ts';
import { clientAgent, type Participant, type RunPlan } from '../../runs/plan/plan-schema.ts';
import { withChecks } from '../../runs/plan/steps.ts';
import { prepareRun } from '../../runs/prepare-run.ts';
import type { RunSpec } from '../../runs/run-spec.ts';
import { createRun, startRun } from '../../runs/start-run.ts';
import { checkModels } from '../../task/plan/model-catalog.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { backgroundLines } from '../../work/event-lines.ts';
import { watchRun } from './watch.ts';

export interface RunFlags extends Omit<TaskRequest, 'agent'> {
  agent?: Participant;
  detach?: boolean;
  dryRun?: boolean;
  outputMode?: string;
}

/** What `run`, `story` and `review` do with their plan. */
export async function launch(plan: RunPlan, flags: RunFlags, config: Config, story?: RunSpec['story']): Promise<void> {
  const { agent: _, check, ...request } = flags;
  const spec = { ...(await prepareRun(withChecks(plan, check), request, config)), story };
  if (Object.values(spec.plan.participants).some(({ agent }) => agent === clientAgent))
    throw new UserError(`"${clientAgent}" is for a run that a conversation proposes. Name an agent in its place.`);
  const isJson = flags.outputMode === 'json';
  if (flags.dryRun) {
    const { describeRun } = await import('../../runs/describe-run.ts');
    const { sectionsAsText } = await import('../../task/plan/preview.ts');
    const sections = await describeRun(spec, config);
    if (isJson) printJson(sections);
    else print(sectionsAsText(sections));
    return printError('This was a dry run. Nothing was started.');
  }
  if (spec.reviewed) printError(spec.reviewed);
  const project = projectOrDefault(flags, config);
  // A reviewer's would otherwise be found wrong only when the implementer has finished.
  await checkModels(spec.plan.participants, { settings: spec.settings, project, config, progress: printError });
  const run = await createRun(spec, project, config);
  const started = startRun(run, config);
  if (!flags.detach) return watchRun(run, started, flags.outputMode, spec.settings.timeoutMs);
  await started;
  if (isJson) return printJson({ id: run.id, directory: run.directory });
  print(backgroundLines('Run', run.directory));
}

export function usualParticipant({ agent }: RunFlags, config: Config): Participant {
  return agent ?? { agent: process.env.CODEFLOWER_AGENT || config.agent || 'codex' };
}
