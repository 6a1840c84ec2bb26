import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildOptions, type BuildResult, build as esbuild, type Metafile } from 'esbuild';
import * as z from 'zod/mini';

export const noticesName = 'THIRD-PARTY-NOTICES.txt';

/** The sources of all that `build` has written. */
export const bundledFiles: string[] = [];

const root = join(import.meta.dirname, '..');
const manifestSchema = z.object({
  name: z.string(),
  version: z.string(),
  license: z.optional(z.string()),
  author: z.optional(z.union([z.string(), z.object({ name: z.string() })])),
});

/** esbuild's own, noting what it bundles. */
export async function build<Options extends BuildOptions>(options: Options): Promise<BuildResult<Options>> {
  const result = await esbuild({ ...(options as BuildOptions), metafile: true });
  bundledFiles.push(...sourcesOf(result.metafile));
  return result as BuildResult<Options>;
}

export function sourcesOf({ outputs }: Metafile): string[] {
  return Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
}

/** The licence and notice files of each package that one of `files` is from. */
export function noticesFor(files: string[]): string {
  const packages = files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []);
  const notices = new Set([...new Set(packages)].map((folder) => noticeOf(join(root, folder))));
  return ['codeflower carries code from these packages.', ...[...notices].sort()].join(`\n\n${'='.repeat(80)}\n`);
}

function noticeOf(folder: string): string {
  const manifest = manifestSchema.parse(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')));
  const { name, version, license, author } = manifest;
  const texts = readdirSync(folder)
    .filter((entry) => /^(licen[cs]e|copying|notice)/i.test(entry))
    .flatMap((entry) => textsAt(join(folder, entry)));
  if (texts.length === 0 && !license) throw new Error(`${name} names no licence, so it cannot be bundled.`);
  const credit = author ? `, by ${typeof author === 'string' ? author : author.name}` : '';
  const body = texts.join('\n\n') || `The package has no licence file. Its package.json says ${license}${credit}.`;
  return `${name} ${version}${license ? ` (${license})` : ''}\n\n${body}`;
}

function textsAt(path: string): string[] {
  return statSync(path).isDirectory()
    ? readdirSync(path).flatMap((entry) => textsAt(join(path, entry)))
    : [readFileSync(path, 'utf8').trim()];
}
