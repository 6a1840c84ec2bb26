import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { stringify } from 'yaml';
import { builtCommand, testCache } from '../test/support/built-command.ts';
import { type ScriptedModel, startScriptedModel } from '../test/support/scripted-model.ts';
import { apiKey, systemPath } from './task/contender.ts';

export interface BenchUser {
  home: string;
  model: ScriptedModel;
  env: Record<string, string>;
  /** Runs a program in the home, with an empty environment, and returns its output. */
  run(program: string, words: string[]): Promise<string>;
  codeflower(...words: string[]): Promise<string>;
}

/** Someone with an empty home, whose Claude Code runs on bubblewrap against a scripted model. */
export async function withUser<Result>(work: (user: BenchUser) => Promise<Result>): Promise<Result> {
  const home = mkdtempSync(join(tmpdir(), 'codeflower-bench-'));
  const model = await startScriptedModel();
  const config = {
    agent: 'claude',
    engine: 'bubblewrap',
    agents: {
      claude: { api_key: apiKey, base_url: model.url },
      codex: { api_key: apiKey, base_url: `${model.url}/v1` },
      opencode: { api_key: apiKey, base_url: `${model.url}/v1`, provider: 'anthropic', model: 'claude-sonnet-5' },
    },
  };
  mkdirSync(join(home, '.codeflower'));
  writeFileSync(join(home, '.codeflower', 'config.yaml'), stringify(config));
  const { DOCKER_HOST = '', CONTAINERS_CONF = '', CONTAINERS_STORAGE_CONF = '', ENG_DIR = '' } = process.env;
  const engines = { DOCKER_HOST, CONTAINERS_CONF, CONTAINERS_STORAGE_CONF };
  const env = { PATH: `${systemPath}:/usr/sbin:${ENG_DIR}/bin`, HOME: home, CODEFLOWER_CACHE: testCache, ...engines };
  const run: BenchUser['run'] = async (program, words) =>
    (await execa(program, words, { cwd: home, env, extendEnv: false, stdin: 'ignore' })).stdout;
  try {
    return await work({
      home,
      model,
      env,
      run,
      codeflower: (...words) => run(process.execPath, [builtCommand, ...words]),
    });
  } finally {
    await model.close();
    rmSync(home, { recursive: true, force: true });
  }
}
