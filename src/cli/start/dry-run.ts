import type { TaskRequest } from '../../request/request.ts';
import { abandonPlan } from '../../task/plan/plan.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { planTask, readRequest } from './plan-task.ts';

export async function dryRunCommand(words: string[], flags: TaskRequest & { outputMode?: string }): Promise<void> {
  const { text, request, config } = await readRequest('task', words, flags);
  const plan = await planTask(text, request, config);
  try {
    const { previewOf, previewSections, sectionsAsText } = await import('../../task/plan/preview.ts');
    const preview = await previewOf(plan, request);
    if (flags.outputMode === 'json') printJson(preview);
    else print(sectionsAsText(previewSections(preview)));
    printError(`This was a dry run. Nothing was started${plan.isNew ? ', and no task was made' : ''}.`);
  } finally {
    await abandonPlan(plan);
  }
}
