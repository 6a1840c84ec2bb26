import { join } from 'node:path';
import * as z from 'zod/mini';
import { parseStored } from '../text/json.ts';
import { UserError } from '../text/user-error.ts';
import type { Draft } from './draft.ts';

const manifestName = '.codeflower-manifest.json';
export const backupFolder = '.codeflower-backups';

const recordSchema = z.object({
  owner: z.string(),
  path: z.string(),
  key: z.optional(z.array(z.string()).check(z.minLength(1))),
  /** Of the file's text, or of the entry's value. */
  sha256: z.string(),
  /** The characters that an entry added. */
  inserted: z.optional(z.string()),
  /** The file with what this replaced. */
  backup: z.optional(z.string().check(z.regex(/^\.codeflower-backups\/[\w-]+$/))),
});
const manifestSchema = z.object({
  format: z.literal(1),
  records: z.array(recordSchema),
  /** Files and folders that were not there before. */
  made: z.array(z.string()),
});

export type ManifestRecord = z.infer<typeof recordSchema>;
export type Manifest = z.infer<typeof manifestSchema>;

export function readManifest(draft: Draft): Manifest {
  const text = draft.read(manifestName);
  if (text === undefined) return { format: 1, records: [], made: [] };
  const { data } = manifestSchema.safeParse(parseStored(text, join(draft.root, manifestName), 1));
  if (data) return data;
  throw new UserError(
    `${join(draft.root, manifestName)} is damaged. Restore it, or remove it and the files that it lists.`,
  );
}

/** In an order that loses nothing if it is cut short: backups, the manifest, files, and only then what is spent. */
export function saveWithManifest(draft: Draft, manifest: Manifest): void {
  const written = draft.changedPaths().filter((path) => draft.read(path) !== undefined);
  const hasRecords = manifest.records.length > 0;
  const needed = [...written, ...(hasRecords ? [manifestName] : [])];
  const made = [...new Set([...manifest.made, ...needed.flatMap((path) => draft.missingOnTheWay(path))])].sort();
  // A manifest with a path that leads out is refused before anything is written.
  for (const path of made) draft.missingOnTheWay(path);
  const isBackup = (path: string): boolean => path.startsWith(backupFolder);
  const save = (records: ManifestRecord[], paths: string[]): void => {
    const stored = { ...manifest, records, made: paths.filter((path) => path !== manifestName) };
    draft.write(manifestName, records.length > 0 ? `${JSON.stringify(stored, null, 2)}\n` : undefined);
    draft.save(manifestName);
  };

  for (const path of written.filter(isBackup)) draft.save(path, 0o600);
  const earlier = readManifest(draft).records;
  const added = manifest.records.filter(({ path }) => !earlier.some((record) => record.path === path));
  if (added.length > 0) save([...earlier, ...added], made);
  for (const path of draft.changedPaths().filter((path) => !isBackup(path))) draft.save(path);
  save(manifest.records, made);
  for (const path of draft.changedPaths()) draft.save(path);
  for (const path of made.toReversed()) draft.removeIfEmptyFolder(path);
  save(
    manifest.records,
    made.filter((path) => draft.missingOnTheWay(path).length === 0),
  );
}
