import { readFileSync } from 'node:fs';
import Papa from 'papaparse';
import { answerRows, keyIn } from '../support/row-model.ts';
import { newUser } from '../support/task.ts';

export const prompt = 'Count the reads of <<{{sample}}>>.';

export function keysUpTo(count) {
  return Array.from({ length: count }, (_, index) => `s${index + 1}`);
}

/** A user with a sheet of these keys. */
export async function batchUser(keys, stepFor, options = {}) {
  const user = await newUser([], options);
  answerRows(user.model, stepFor);
  user.write('samples.csv', ['sample', ...keys].join('\n'));
  user.write('prompt.md', prompt);
  const start = (...flags) => user.start(['batch', 'samples.csv', '--prompt', 'prompt.md', ...flags]);
  return {
    ...user,
    start,
    batch: async (...flags) => withSummary(await start(...flags).ended),
    asked: () => asked(user),
  };
}

/** The keys that the model was asked about since the last call. */
export function asked({ model }) {
  return [...new Set(model.requests.splice(0).map(({ text }) => keyIn(text)))];
}

export function withSummary(ended) {
  const file = /^Summary: (.*)/m.exec(ended.stdout)?.[1];
  const rows = file ? Papa.parse(readFileSync(file, 'utf8'), { header: true, skipEmptyLines: true }).data : [];
  return {
    ...ended,
    rows,
    outcomes: rows.map(({ outcome }) => outcome),
    index: /^Index: (.*)/m.exec(ended.stdout)?.[1],
  };
}
