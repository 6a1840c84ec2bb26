import { Command } from 'commander';
import { loadConfig } from '../../src/config/config.ts';
import type { TaskRequest } from '../../src/request/request.ts';
import { resolveEngine } from '../../src/request/settings.ts';
import { engineFlags } from './engine.ts';
import { type Ending, newRunDirectory, runExample } from './example-task.ts';
import type { Example } from './examples.ts';

/** The user's own config and credential. The demo chooses only what they have not. */
export async function runLive(example: Example, flags: string[]): Promise<Ending> {
  const reader = new Command().helpOption(false).allowUnknownOption().allowExcessArguments();
  for (const name of ['config', 'agent', 'engine', 'image', 'image-tag']) reader.option(`--${name} <value>`);
  const given = reader.parse(flags, { from: 'user' }).opts<TaskRequest>();
  const config = await loadConfig(given.config);
  const { engine, image, imageTag } = resolveEngine(given, config);
  const hasSandbox = example.needsImage || given.engine || engine !== 'auto' || image || imageTag;
  const hasAgent = given.agent || process.env.CODEFLOWER_AGENT || config.agent;
  console.log('\nThis is a live run: it uses your own credential, and the model service may charge for it.');
  const defaults = [...(hasAgent ? [] : ['--agent', 'claude']), ...(hasSandbox ? [] : await engineFlags())];
  return runExample(example, newRunDirectory(), [...defaults, ...flags]);
}
