import { join } from 'node:path';
import type { PageContent, PageEnding } from '../../report/banner.ts';
import type { ReportSource } from '../../report/copy-parts.ts';
import { writePage } from '../../report/page.ts';
import { publishPage } from '../../report/publish.ts';
import { verifyFolder } from '../../sandbox/guards/mounts.ts';
import { firstOutput } from '../../schema/spec.ts';
import { within } from '../../streams/awake-timer.ts';
import type { TaskPlan } from '../plan/plan.ts';
import type { Attempt } from '../supervisor/attempt.ts';
import { ReportParts } from './report-parts.ts';

const pollMs = 400;
/** A page that is older than a few of these tells its reader that the task may have been cut off. */
const heartbeatMs = 5 * 60_000;
/** What is written for the run record's sake alone, on average. */
const recordBytesPerMs = 100;

/** Keeps report.html current while the task runs, and writes it a last time. */
export class LiveReport {
  readonly keeper: ReportParts;
  readonly #attempt: Attempt;
  #written: { at: number; size: number; body: unknown; record: unknown[] } | undefined;
  #writing: Promise<unknown> = Promise.resolve();
  #nextPollAt = 0;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
    this.keeper = new ReportParts(attempt);
  }

  /** Polling works on every file system, and slows down for a report that takes long. */
  async poll(source: ReportSource | undefined): Promise<void> {
    const began = performance.now();
    if (began < this.#nextPollAt) return;
    this.#nextPollAt = Number.POSITIVE_INFINITY;
    // A sandbox that has died is the supervisor's business.
    if (source) await this.keeper.follow(source).catch(() => undefined);
    const tookMs = performance.now() - began;
    if (this.#isDue())
      await this.update(source).catch((error: unknown) =>
        this.#attempt.log('report.html was not updated', { err: error }),
      );
    this.#nextPollAt = performance.now() + Math.max(pollMs, Math.min(tookMs / 2, 10_000));
  }

  /** Writes the page now, as that of a running task. */
  async update(source: ReportSource | undefined): Promise<void> {
    if (source) await within(500, this.keeper.listDelivered(source)).catch(() => undefined);
    if (!this.#attempt.signal.aborted) await this.#write(undefined);
  }

  /** Returns the path of the page in the output folder. */
  finish(ending: PageEnding): Promise<string> {
    this.keeper.stop();
    return this.#write(ending);
  }

  #isDue(): boolean {
    const written = this.#written;
    if (!written || written.body !== this.keeper.stored.body?.copy) return true;
    const ageMs = performance.now() - written.at;
    const hasNews = this.#record().some((item, index) => item !== written.record[index]);
    return ageMs > heartbeatMs || (hasNews && ageMs > Math.max(1_000, written.size / recordBytesPerMs));
  }

  #record(): unknown[] {
    const { history, usage, denied, lastWords } = this.#attempt.state();
    return [history, usage, denied, lastWords];
  }

  #write(ending: PageEnding | undefined): Promise<string> {
    const writing = this.#writing.then(async () => {
      const { plan, state, record } = this.#attempt;
      plan.lease.lost.throwIfAborted();
      const { stored } = this.keeper;
      // Two tasks that share an output folder must not push each other's page aside at every update.
      const mayDisplace = ending !== undefined || this.#written === undefined;
      const written = { at: performance.now(), size: 0, body: stored.body?.copy, record: this.#record() };
      this.#written = written;
      const { path, size, notice } = await publishReport(plan, { state: state(), stored, ending }, mayDisplace);
      written.size = size;
      if (notice) record({ type: 'notice', text: notice });
      return path;
    });
    this.#writing = writing.catch(() => undefined);
    return writing;
  }
}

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
