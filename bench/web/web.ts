import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { type Browser, chromium, type Page } from 'playwright-core';
import { eventsFrom } from '../../src/store/journal-tail.ts';
import { type TaskFolder, taskFolder } from '../../src/store/task-folder.ts';
import { within } from '../../src/streams/awake-timer.ts';
import { builtCommand } from '../../test/support/built-command.ts';
import { run, type Step } from '../../test/support/scripted-model.ts';
import type { BenchOptions } from '../benchmark.ts';
import { copyTask } from '../commands/records.ts';
import { median } from '../interleave.ts';
import type { Table } from '../table.ts';
import { type BenchUser, withUser } from '../user.ts';

type Measures = Record<'taskPage' | 'list' | 'opening', number[]> & { firstOpening: number };

/** From the time that the journal gives a real agent's command, to the frame in which Chromium shows it. */
export async function* webBenchmark({ repeats }: BenchOptions): AsyncIterable<Table> {
  const browser = await chromium.launch({ executablePath: (await execa`which chromium`).stdout });
  try {
    const measures: Measures[] = [];
    for (const others of [1_000, 1]) measures.push(await withUser((user) => measure(user, browser, others, repeats)));
    const row = (measure: string, value: (each: Measures) => number | undefined, under: number) => ({
      ...({ measure, unit: 's' } as const),
      values: measures.map(value),
      target: { under },
    });
    yield {
      title: 'web page',
      columns: ['1,000 other tasks', '1 other task'],
      rows: [
        row("an event reaches the task's page", ({ taskPage }) => median(taskPage), 0.5),
        row('an event reaches the list', ({ list }) => median(list), 0.5),
        row('the slowest of those', ({ taskPage, list }) => Math.max(...taskPage, ...list), 0.5),
        row('the list opens on a new server (once)', ({ firstOpening }) => firstOpening, 1),
        row('the list loads again', ({ opening }) => median(opening), 1),
      ],
    };
  } finally {
    await browser.close();
  }
}

async function measure(user: BenchUser, browser: Browser, others: number, repeats: number): Promise<Measures> {
  const start = async (): Promise<TaskFolder> =>
    taskFolder(
      JSON.parse(await user.codeflower('task', '--detach', '--skip-report', '--output-mode', 'json', 'Work.'))
        .directory,
    );
  user.model.steps.push(run('codeflower done ok'));
  const ended = await start();
  await user.codeflower('wait', ended.directory);
  for (let number = 1; number < others; number++) copyTask(ended, ended.project, number);

  // The model holds each reply until the page is being watched.
  const releases: ((step: Step) => void)[] = [];
  for (let count = 0; count <= 2 * repeats; count++) {
    const released = new Promise<Step>((resolve) => releases.push(resolve));
    user.model.steps.push(async (request, response) => (await released)(request, response));
  }
  const task = await start();
  const page = await browser.newPage();
  try {
    const firstOpening = await signIn(user, page);
    const opening = await repeated(repeats, async () => {
      const began = Date.now();
      await page.reload({ waitUntil: 'commit' });
      return ((await shownAt(page, 'Under way')) - began) / 1000;
    });
    const delay = async (): Promise<number> => {
      const mark = randomUUID();
      const shown = shownAt(page, mark);
      // So that events fall at any point of the server's polling.
      await sleep(200 + 300 * Math.random());
      releases.shift()?.(run(`: ${mark}`));
      return ((await shown) - recordedAt(task, mark)) / 1000;
    };
    const list = await repeated(repeats, delay);
    await page.getByRole('link', { name: `Task ${task.id}` }).click();
    await page.getByLabel('Guidance').waitFor();
    return { firstOpening, opening, list, taskPage: await repeated(repeats, delay) };
  } finally {
    await page.close();
    await user.codeflower('cancel', task.directory);
    await user.codeflower('open', '--stop');
  }
}

/** Returns the seconds from the browser's getting the link to its showing the list. */
async function signIn({ home, run }: BenchUser, page: Page): Promise<number> {
  const opener = join(home, 'browser');
  writeFileSync(opener, '#!/bin/sh\necho "$1" > opened\n', { mode: 0o755 });
  await run('env', [`BROWSER=${opener}`, process.execPath, builtCommand, 'open']);
  const began = Date.now();
  await page.goto(readFileSync(join(home, 'opened'), 'utf8').trim());
  await page.waitForURL(/^http:/, { waitUntil: 'commit' });
  return ((await shownAt(page, 'Under way')) - began) / 1000;
}

async function shownAt(page: Page, text: string): Promise<number> {
  const looking = `new Promise(function look(resolve) {
    if (document.body?.textContent.includes('${text}')) resolve(Date.now());
    else requestAnimationFrame(() => look(resolve));
  })`;
  const time = await within(60_000, page.evaluate<number>(looking));
  if (time === undefined) throw new Error(`The page never showed "${text}".`);
  return time;
}

function recordedAt(task: TaskFolder, mark: string): number {
  const events = [...eventsFrom(task, { attempt: 0, bytes: 0 })].map(({ event }) => event);
  return Date.parse(events.find((event) => event.type === 'tool_started' && event.text.includes(mark))?.at ?? '');
}

async function repeated(count: number, sample: () => Promise<number>): Promise<number[]> {
  const samples: number[] = [];
  while (samples.length < count) samples.push(await sample());
  return samples;
}
