import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

const source = join(import.meta.dirname, '..', 'src');

/** A folder may import only from rows below its own, and the first row's folders from each other. */
const layers = [
  ['cli', 'mcp', 'web', 'terminal', 'vscode', 'library'],
  ['runs', 'teams'],
  ['cluster', 'install'],
  ['task'],
  ['agents'],
  ['sandbox'],
  ['network'],
  ['report', 'git'],
  ['store', 'config'],
  ['schema'],
];

const problems = readdirSync(source, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    [...readFileSync(join(source, file), 'utf8').matchAll(/(?:from |import\(?\s*)'(\.[^']+\.ts)'/g)]
      .map(([, path = '']) => relative(source, join(source, dirname(file), path)))
      .filter((target) => !mayImport(folderOf(file), folderOf(target)))
      .map((target) => `src/${file} must not import ${target}`),
  );

console.log(problems.join('\n') || 'Imports point down.');
process.exitCode = problems.length > 0 ? 1 : 0;

function folderOf(path: string): string {
  return path.split('/')[0] ?? '';
}

function mayImport(from: string, to: string): boolean {
  if (from === to) return true;
  if (from === 'guest') return to === 'schema';
  const [fromRow = -1, toRow = -1] = [from, to].map((folder) => layers.findIndex((row) => row.includes(folder)));
  return fromRow >= 0 && (toRow > fromRow || (fromRow === 0 && toRow === 0));
}
