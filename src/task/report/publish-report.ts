import { join } from 'node:path';
import { type PageContent, writePage } from '../../report/page.ts';
import { publishPage } from '../../report/publish.ts';
import { verifyFolder } from '../../sandbox/guards/mounts.ts';
import { firstOutput } from '../../schema/spec.ts';
import type { TaskPlan } from '../plan/plan.ts';

/** Writes report.html into the task's folder, and copies it to the first output folder. */
export async function publishReport(
  { task, spec }: Pick<TaskPlan, 'task' | 'spec'>,
  content: PageContent,
  mayDisplace: boolean,
): Promise<{ path: string; size: number; notice: string | undefined }> {
  const size = await writePage(task, spec, content);
  const output = firstOutput(spec);
  verifyFolder(output);
  const kept = await publishPage(task, output.source, mayDisplace);
  const notice = kept && `The output folder had another report.html. It is kept as ${kept}.`;
  return { path: join(output.source, 'report.html'), size, notice };
}
