import { join } from 'node:path';
import * as z from 'zod/mini';
import { git } from '../git/run-git.ts';
import { repositoryAround } from '../git/source.ts';
import { replaceFile } from '../store/atomic-file.ts';
import { parseJson } from '../text/json.ts';
import type { RunSpec } from './run-spec.ts';

const manifestSchema = z.looseObject({ scripts: z._default(z.record(z.string(), z.string()), {}) });
type Manifest = z.infer<typeof manifestSchema>;

export function parseManifest(text: string): Manifest | undefined {
  return manifestSchema.safeParse(parseJson(text.replace(/^\ufeff/, ''))).data;
}

/**
 * Gives a fresh checkout's package.json the scripts of the base, so that `npm test` means what it did.
 * The rest of the file stays, as a change may need new dependencies. Returns what it has put back.
 */
export async function restoreScripts({ source, base }: RunSpec, commit: string, folder: string): Promise<string[]> {
  const repository = await repositoryAround(source.repository);
  const manifestAt = (revision: string): Promise<Manifest | undefined> =>
    git(repository, ['cat-file', 'blob', `${revision}:package.json`]).then(parseManifest, () => undefined);
  const [before, now] = await Promise.all([manifestAt(base), manifestAt(commit)]);
  if (!before) return [];
  const isHook = (name: string): boolean => Object.hasOwn(before.scripts, name.replace(/^(pre|post)/, ''));
  const added = Object.entries(now?.scripts ?? {}).filter(([name]) => !isHook(name));
  const scripts = { ...Object.fromEntries(added), ...before.scripts };
  const changed = Object.keys({ ...scripts, ...now?.scripts }).filter((name) => scripts[name] !== now?.scripts[name]);
  if (changed.length > 0)
    replaceFile(join(folder, 'package.json'), `${JSON.stringify({ ...(now ?? before), scripts }, null, 2)}\n`);
  return changed.map((name) => `the script "${name}" of package.json`);
}
