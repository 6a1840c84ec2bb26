import type { NewEvent } from '../../schema/events.ts';
import { storedFormat } from '../../schema/spec.ts';
import { titleOf } from '../../schema/status.ts';
import { withoutSecrets } from '../sandbox/secrets.ts';
import type { TaskPlan } from './plan.ts';

export function startEvent(plan: TaskPlan, attempt: number): NewEvent {
  const { task, spec, credential, followUp, settings } = plan;
  return {
    type: 'attempt_started',
    format: storedFormat,
    attempt,
    id: spec.id,
    directory: task.directory,
    title: titleOf(withoutSecrets(spec.prompt, settings)),
    job: plan.allocation?.job,
    agent: [plan.agent.title, plan.agent.package?.version].join(' ').trim(),
    credential: credential?.source,
    service: credential?.url.origin,
    allowlist: spec.isolation?.allowlist,
    followUp,
    isVisit: plan.visit && true,
    settings,
  };
}
