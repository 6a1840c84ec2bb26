import type { PageEnding } from '../../report/banner.ts';
import type { NewEvent } from '../../schema/events.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { messageOf } from '../../text/user-error.ts';

export interface ReportKeeper {
  note(event: NewEvent): void;
  /** Writes the last page. Returns the ending to record, which is never "done" without a report. */
  close<Ending extends PageEnding>(ending: Ending): Promise<Ending & { report?: string }>;
}

/** Longer than the step from one call to the next, which the writing must not slow. */
const delayMs = 700;
/** A page that is much older tells its reader that the run was cut off. */
const refreshMs = 4 * 60_000;
const shown: NewEvent['type'][] = ['call_started', 'call_ended', 'guidance'];

/** Keeps report.html current while a run goes on. */
export function keepReport(run: TaskFolder, isOwner: () => boolean): ReportKeeper {
  let writer: Promise<(ending: PageEnding | undefined) => Promise<void>> | undefined;
  let latest: Promise<void> = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;
  const write = (ending?: PageEnding): Promise<void> => {
    clearTimeout(timer);
    timer = undefined;
    const writing = latest.then(async () => {
      writer ??= import('./report-writer.ts').then(({ reportWriter }) => reportWriter(run));
      if (isOwner()) await (await writer)(ending);
    });
    // Only the last page has a say in the outcome.
    latest = writing.catch(() => undefined);
    return writing;
  };
  const schedule = (): void => {
    timer ??= setTimeout(() => void write(), delayMs).unref();
  };
  const refresh = setInterval(schedule, refreshMs).unref();
  schedule();
  return {
    note: ({ type }) => void (shown.includes(type) && schedule()),
    async close(ending) {
      clearInterval(refresh);
      try {
        await write(ending);
        return { ...ending, report: run.report };
      } catch (error) {
        const summary = `The report could not be written: ${messageOf(error)}. Mend that, and resume the run.\n\n${ending.summary}`;
        return { ...ending, summary, ...(ending.outcome === 'done' && { outcome: 'failed' }) };
      }
    },
  };
}
