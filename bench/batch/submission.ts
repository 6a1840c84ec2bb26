import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { builtCommand } from '../../test/support/built-command.ts';
import { systemPath } from '../task/contender.ts';
import { withUser } from '../user.ts';

export const submittedRows = 10_000;

/** Each row has an input folder that exists and an output folder. The jobs are held, and then cancelled. */
export function timeSubmission(count: number): Promise<number> {
  return withUser(async ({ home, run }) => {
    const keys = Array.from({ length: count }, (_, index) => `sample-${index}`);
    for (const key of keys) mkdirSync(join(home, 'data', key), { recursive: true });
    writeFileSync(join(home, 'sheet.csv'), ['sample,dose', ...keys.map((key, index) => `${key},${index}`)].join('\n'));
    writeFileSync(join(home, 'prompt.md'), 'Count the reads of {{sample}}, at the dose {{dose}}.');
    const calls = recordSlurmCalls(home);
    const environment = [`PATH=${join(home, 'spies')}:${systemPath}`, `SLURM_CONF=${process.env.SLURM_CONF}`];
    const folders = ['-i', 'data/{{sample}}', '-o', 'results/{{sample}}'];
    const words = [
      'batch',
      'sheet.csv',
      '--prompt',
      'prompt.md',
      ...folders,
      '--slurm',
      '--detach',
      '--sbatch-arg=--hold',
    ];

    const began = performance.now();
    // No row is done, so its exit status is 2.
    const output = await run('env', [...environment, process.execPath, builtCommand, ...words]).catch(String);
    const seconds = (performance.now() - began) / 1000;

    const name = /scancel --name=(\S+)/.exec(output)?.[1];
    assert(name, output);
    const { stdout: elements } = await execa({ lines: true })`squeue --noheader --array --format=%F --name=${name}`;
    await execa`scancel ${[...new Set(elements)]}`;
    assert(output.includes(`To run: ${count},`) && output.includes('in 9 more arrays'), output);
    assert.equal(elements.length, 1_001, 'the queue should hold the first array, and the job that submits the next');
    assert.deepEqual(calls(), ['scontrol', 'sbatch', 'sbatch']);
    return seconds;
  });
}

function recordSlurmCalls(home: string): () => string[] {
  const log = join(home, 'calls');
  mkdirSync(join(home, 'spies'));
  for (const name of ['sbatch', 'squeue', 'scontrol', 'sacct', 'sinfo']) {
    const script = `#!/bin/sh\necho ${name} >> '${log}'\nPATH=${systemPath} exec ${name} "$@"\n`;
    writeFileSync(join(home, 'spies', name), script, { mode: 0o755 });
  }
  return () => readFileSync(log, 'utf8').trim().split('\n');
}
