import { mkdirSync } from 'node:fs';
import { loadConfig } from '../../config/config.ts';
import type { PageEnding } from '../../report/banner.ts';
import { renderBody, renderJob } from '../../report/renderer.ts';
import { readStored, writeStored } from '../../report/stored.ts';
import type { TaskRequest } from '../../request/request.ts';
import { readState } from '../../store/journal.ts';
import { currentHolder } from '../../store/lease.ts';
import { leaseTask, readSpec } from '../../store/task-folder.ts';
import { locateTask } from '../../task/plan/continued-task.ts';
import { publishReport } from '../../task/report/task-report.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { openWork } from '../../work/find.ts';

const cutOff: PageEnding = { outcome: 'interrupted', summary: 'It was cut off, and recorded no outcome.' };

/** Builds report.html again from the task's folder alone. */
export async function reportCommand(name: string, flags: TaskRequest): Promise<void> {
  const task = locateTask(name, flags, await loadConfig(flags.config));
  const { kind } = await openWork(task);
  const spec = readSpec(task);
  if (currentHolder(task.lease) && spec.wantsReport)
    return print(`The ${kind} is running, and keeps its report current: ${task.report}`);
  const lease = leaseTask(task);
  try {
    if (kind === 'run') {
      const write = (await import('../../runs/report/report-writer.ts')).reportWriter(task);
      await write((await readState(task)).finished ?? cutOff);
      return print(`Report: ${task.report}`);
    }
    const [state, stored] = [await readState(task), readStored(task)];
    mkdirSync(task.reportParts, { recursive: true });
    if (stored.sections.length > 0) {
      stored.body = await renderBody(renderJob(task, spec, stored.sections), async () => stored.parts);
      writeStored(task, stored);
    }
    const { path, notice } = await publishReport(
      { task, spec },
      { state, stored, ending: state.finished ?? cutOff },
      true,
    ).catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
      return { path: task.report, notice: 'The output folder is gone or was replaced, so it gets no copy.' };
    });
    print([notice, `Report: ${path}`].filter(Boolean).join('\n'));
  } finally {
    lease.release();
  }
}
