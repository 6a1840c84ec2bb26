import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import type { ReportSource } from '../report/collect.ts';
import { verifyFolder } from '../sandbox/mounts.ts';
import type { EventOf } from '../schema/events.ts';
import { parseJson } from '../schema/json.ts';
import { reportDirectory } from '../schema/sandbox-paths.ts';
import { firstOutput, type Settings, storedFormat } from '../schema/spec.ts';
import { replaceFile } from '../store/atomic-file.ts';
import type { Attempt } from './attempt.ts';
import { withoutSecrets } from './secrets.ts';

const bodySchema = z.object({ format: z.literal(storedFormat), html: z.string() });

/** Reads the agent's report from the sandbox, keeps it in the task's folder, and returns its problems. */
export async function gatherReport({ plan, signal }: Attempt, source: ReportSource): Promise<string[]> {
  if (!plan.spec.wantsReport) return [];
  const { collectReport } = await import('../report/collect.ts');
  const { html, problems } = await collectReport(masking(source, plan.settings), reportDirectory(plan.spec.id));
  // When the attempt is over, a report that has vanished does not take the last one with it.
  if (html || !signal.aborted) replaceFile(plan.task.reportBody, JSON.stringify({ format: storedFormat, html }));
  return problems.slice(0, 50);
}

/** Writes report.html from what was last gathered, into the task's folder and the first output folder. */
export async function publishReport(
  attempt: Attempt,
  ending?: Pick<EventOf<'finished'>, 'outcome' | 'summary'>,
): Promise<string | undefined> {
  const { task, spec } = attempt.plan;
  if (!spec.wantsReport) return undefined;
  const [{ renderPage }, { publishPage }] = await Promise.all([
    import('../report/page.ts'),
    import('../report/publish.ts'),
  ]);
  const body = existsSync(task.reportBody)
    ? bodySchema.safeParse(parseJson(readFileSync(task.reportBody, 'utf8'))).data
    : undefined;
  const page = renderPage(spec, attempt.state(), body?.html ?? '', ending);
  replaceFile(task.report, page);
  const output = firstOutput(spec);
  verifyFolder(output);
  const kept = publishPage(output.source, spec.id, page);
  if (kept)
    attempt.record({ type: 'notice', text: `The output folder had another report.html. It is kept as ${kept}.` });
  return join(output.source, 'report.html');
}

/** In the Markdown and in drawings, before they are escaped or encoded. */
function masking(source: ReportSource, settings: Settings): ReportSource {
  return {
    list: (directory) => source.list(directory),
    async read(path, limit) {
      const content = await source.read(path, limit);
      return settings.secrets.length > 0 && /\.(md|svg)$/i.test(path)
        ? Buffer.from(withoutSecrets(content.toString(), settings))
        : content;
    },
  };
}
