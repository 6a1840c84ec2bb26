import { relative } from 'node:path';
import { isNumeric } from '../report/body/blocks/data-file.ts';
import { tableHtml } from '../report/body/blocks/table-html.ts';
import { pageAsset, pagePolicy } from '../report/page.ts';
import { csvOf, type TableData } from '../report/shared/cells.ts';
import { totalTokens } from '../schema/task-state.ts';
import { replaceFile } from '../store/atomic-file.ts';
import { writeRecord } from '../store/record.ts';
import { nameSome, shorten } from '../text/wording.ts';
import type { BatchFolder } from './batch-folder.ts';
import { tallyOf } from './batch-status.ts';
import indexTemplate from './index.html.hbs';
import type { RowState } from './row-state.ts';

/** Agents that name their numbers anew for each row would make a column of each. */
const numberColumnLimit = 24;
const shownSummaryLimit = 400;

export interface Summary {
  keyColumn: string;
  states: RowState[];
  isRunning: boolean;
  stop: string | undefined;
}

/** Writes status.json, summary.csv and index.html. The last two link to the copy of a report that no agent can reach. */
export function writeSummary(batch: BatchFolder, { keyColumn, states, isRunning, stop }: Summary): void {
  const tally = tallyOf(batch, states);
  writeRecord(batch.status, tally, { durable: false });
  const whole = tableOf(
    keyColumn,
    states,
    (text) => text,
    (path) => path,
  );
  // Excel reads UTF-8 only after a byte order mark.
  replaceFile(batch.summary, `\ufeff${csvOf(whole)}`);
  const shown = tableOf(
    keyColumn,
    states,
    (text) => shorten(text, shownSummaryLimit),
    (path) => relative(batch.directory, path),
  );
  const isDone = states.every(({ status }) => status === 'done');
  const failed = states.filter(({ status }) => !['done', 'running', 'not_started'].includes(status));
  const script = pageAsset('page.js');
  const page = indexTemplate({
    name: batch.id,
    policy: pagePolicy([script], false),
    styles: pageAsset('page.css').toString(),
    script: script.toString(),
    tone: isDone ? 'done' : isRunning ? 'running' : 'unfinished',
    headline: isDone ? 'Done' : isRunning ? 'Running: not finished yet' : 'Not done',
    isRunning: isRunning && !isDone,
    written: new Date().toISOString(),
    tally: tally.summary,
    failed: nameSome(
      failed.map(({ key }) => key),
      30,
    ),
    stop: !isDone && stop,
    table: tableHtml(shown),
  });
  replaceFile(batch.index, page);
}

function tableOf(
  keyColumn: string,
  states: RowState[],
  cut: (text: string) => string,
  link: (path: string) => string,
): TableData {
  const labels = commonLabels(states);
  const rows = states.map(({ key, status, summary = '', numbers = [], costUsd, usage, task, hasReport, isCutOff }) => {
    const own = labels.map((label) => numbers.find((number) => number.label === label));
    const others = numbers.filter((number) => !own.includes(number)).map(({ label, value }) => `${label}: ${value}`);
    const report = task && hasReport ? link(task.report) : '';
    const used = [costUsd?.toFixed(4) ?? '', usage ? String(totalTokens(usage)) : ''];
    return [
      key,
      isCutOff ? 'cut_off' : status,
      cut(summary),
      ...own.map((number) => number?.value ?? ''),
      others.join('; '),
      ...used,
      task?.id ?? '',
      report,
    ];
  });
  const [before, after] = [
    [keyColumn || 'key', 'outcome', 'summary'],
    ['other numbers', 'cost_usd', 'tokens', 'task', 'report'],
  ];
  // An agent's label must not pass for a column of ours.
  const ours = [...before, ...after].map((name) => name.toLowerCase());
  const names = [
    ...before,
    ...labels.map((label) => (ours.includes(label.toLowerCase()) ? `${label} (agent)` : label)),
    ...after,
  ];
  const othersAt = before.length + labels.length;
  if (rows.every((cells) => !cells[othersAt])) for (const cells of [names, ...rows]) cells.splice(othersAt, 1);
  const columns = names.map((name, at) => ({
    name,
    isNumeric:
      at > 0 &&
      name !== 'task' &&
      isNumeric(
        rows.map((cells) => cells[at] ?? ''),
        ',',
      ),
    isLink: at === names.length - 1,
  }));
  return { file: 'summary.csv', columns, rows };
}

function commonLabels(states: RowState[]): string[] {
  const counts = new Map<string, number>();
  for (const { label } of states.flatMap(({ numbers = [] }) => numbers))
    counts.set(label, (counts.get(label) ?? 0) + 1);
  return [...counts]
    .sort((a, b) => b[1] - a[1])
    .slice(0, numberColumnLimit)
    .map(([label]) => label);
}
