import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { claude } from '../../src/agents/claude/claude.ts';
import { builtCommand, testCache } from '../../test/support/built-command.ts';
import type { BenchEngine } from '../benchmark.ts';
import { installPeer } from '../peer.ts';

/** What all contenders share. */
export interface Testbed {
  engine: BenchEngine;
  baseImage: string | undefined;
  /** The kit's folder that holds `claude`. */
  agentDirectory: string;
}

export const sandcastleDirectory = join(import.meta.dirname, 'sandcastle');
export const sandcastleImage = 'codeflower-bench-sandcastle';

export async function prepareTestbed(engine: BenchEngine): Promise<Testbed> {
  const baseImage = engine === 'docker' ? process.env.ENG_IMAGE : undefined;
  const probe = baseImage ? execa`docker image inspect ${baseImage}` : execa`bwrap --version`;
  await probe.catch(() => {
    throw new Error(`${engine} is not ready. Run scripts/engines/up.sh as root first, or choose with --engines.`);
  });
  await installPeer(sandcastleDirectory);
  if (baseImage)
    await execa`docker build --build-arg BASE=${baseImage} --tag ${sandcastleImage} ${sandcastleDirectory}`;
  return { engine, baseImage, agentDirectory: await installAgent(engine, baseImage) };
}

export async function installAgent(engine: BenchEngine, image: string | undefined): Promise<string> {
  const config = mkdtempSync(join(tmpdir(), 'codeflower-bench-'));
  const flags = ['--config', config, '--agent', 'claude', '--engine', engine, ...(image ? ['--image', image] : [])];
  await execa(process.execPath, [builtCommand, 'pull', ...flags], { env: { CODEFLOWER_CACHE: testCache } }).finally(
    () => rmSync(config, { recursive: true }),
  );
  const kit = join(testCache, 'kit');
  const ending = `claude-code-linux-${process.arch}-${claude({}, undefined).package?.version}`;
  const name = readdirSync(kit).find((part) => part.endsWith(ending));
  if (!name) throw new Error(`${kit} holds no ${ending}. The benchmark needs a Linux with glibc.`);
  return join(kit, name);
}
