import { loadConfig } from '../../config/config.ts';
import { userPath } from '../../paths/user-path.ts';
import { parsePlan, planSchema } from '../../runs/plan/plan-schema.ts';
import { readText, readTextFile } from '../../text/text-file.ts';
import { parseYaml } from '../../text/yaml-text.ts';
import { launch, type RunFlags } from './launch.ts';

export async function runCommand(file: string, flags: RunFlags): Promise<void> {
  const label = file === '-' ? 'Standard input' : userPath(file);
  const text = await (file === '-' ? readText(process.stdin, label) : readTextFile(label, 'The plan'));
  await launch(parsePlan(parseYaml(text, label, { shape: planSchema }), label), flags, await loadConfig(flags.config));
}
