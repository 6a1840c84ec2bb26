import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../src/text/user-error.ts';
import { type ModelRequest, run, say, startScriptedModel } from '../../test/support/scripted-model.ts';
import { type Contender, systemPath } from './contender.ts';
import type { Testbed } from './testbed.ts';

export interface Trial {
  testbed: Testbed;
  contender: Contender;
  rounds: number;
  /** Records the supervisor's peak memory. The times of such a run are not used. */
  isWeighed?: boolean;
}

export interface Sample {
  contender: Contender;
  rounds: number;
  firstRequestSeconds: number;
  seconds: number;
  peakMegabytes: number | undefined;
}

const memoryProbe = join(import.meta.dirname, '..', 'peak-memory.cjs');

/** One run of one contender, from its start until it has exited. */
export async function runTrial({ testbed, contender, rounds, isWeighed }: Trial): Promise<Sample> {
  const home = mkdtempSync(join(tmpdir(), 'codeflower-bench-'));
  const memoryFile = join(home, 'peak-memory');
  const model = await startScriptedModel();
  let output = '';
  try {
    const start = await contender.prepare({ ...testbed, home, modelUrl: model.url, rounds });
    for (let round = 1; round <= rounds; round++) {
      const ending = round === rounds && start.lastCommand ? ` && ${start.lastCommand}` : '';
      model.steps.push(run(`printf 'round-%s-ran\\n' ${round}${ending}`), say('Finished.'));
    }
    const [program, ...words] = start.command;
    const env = { PATH: systemPath, HOME: home, DOCKER_HOST: process.env.DOCKER_HOST, ...start.environment };

    const began = performance.now();
    const child = spawn(program, isWeighed ? ['--require', memoryProbe, ...words] : words, {
      cwd: start.directory ?? home,
      env: isWeighed ? { ...env, PEAK_MEMORY_FILE: memoryFile } : env,
      timeout: 120_000,
    });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    child.stdin.on('error', () => {});
    if (start.converse) start.converse(child.stdin, child.stdout);
    else child.stdin.end();
    const [status, signal] = await once(child, 'close');
    const ended = performance.now();

    assert.equal(status, 0, `it ended with ${signal ?? `status ${status}`}`);
    const firstRequest = verifyRounds(model.requests, rounds);
    start.verify?.();
    return {
      contender,
      rounds,
      firstRequestSeconds: (firstRequest.time - began) / 1000,
      seconds: (ended - began) / 1000,
      peakMegabytes: isWeighed ? Number(readFileSync(memoryFile, 'utf8')) / 1e6 : undefined,
    };
  } catch (error) {
    throw new Error(`A run of ${contender.name} on ${testbed.engine} failed: ${messageOf(error)}\n${output}`);
  } finally {
    await model.close();
    rmSync(home, { recursive: true, force: true });
  }
}

/** The text that is looked for is not in the command: only a shell that ran it can have put it together. */
function verifyRounds(requests: ModelRequest[], rounds: number): ModelRequest {
  const [first] = requests;
  assert(first && requests.length === 2 * rounds, `it made ${requests.length} model requests, not ${2 * rounds}`);
  for (let round = 1; round <= rounds; round++) {
    assert(
      requests[2 * round - 1]?.text.includes(`round-${round}-ran`),
      `the shell call of round ${round} did not run`,
    );
  }
  return first;
}
