import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { install, listInstalled, uninstall } from '../../src/install/installer.ts';
import type { Entry } from '../../src/install/item.ts';
import { canonical, readEntry } from '../../src/install/item.ts';

const scratch = mkdtempSync(join(tmpdir(), 'installer-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const skill = { path: 'a/skills/x/SKILL.md', content: 'ours\n' };
const json: Entry = { path: 'mcp.json', key: ['servers', 'ours'], value: { command: 'c', args: ['"\\\n'] } };
const toml: Entry = { ...json, path: 'config.toml' };
const actions = (changes: { action: string }[]): string[] => changes.map(({ action }) => action);

function folderWith(files: Record<string, string> = {}): string {
  const root = mkdtempSync(join(scratch, 'root-'));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

function contents(root: string): Record<string, string> {
  const read = (path: string): string => (statSync(path).isFile() ? readFileSync(path, 'utf8') : 'folder');
  return Object.fromEntries(
    readdirSync(root, { recursive: true, encoding: 'utf8' }).map((path) => [path, read(join(root, path))]),
  );
}

function edit(root: string, path: string, change: (text: string) => string): void {
  writeFileSync(join(root, path), change(readFileSync(join(root, path), 'utf8')));
}

test('a dry run lists the changes, and uninstall removes all that install made', () => {
  const root = join(folderWith(), 'new');
  const planned = install(root, 'me', [skill, json, toml], { dryRun: true });
  expect(existsSync(root)).toBe(false);
  expect(install(root, 'me', [skill, json, toml])).toEqual(planned);
  expect(actions(planned)).toEqual(['added', 'added', 'added']);
  expect(actions(install(root, 'me', [skill, json, toml]))).toEqual(['unchanged', 'unchanged', 'unchanged']);
  install(root, 'other', [{ ...skill, path: 'a/other.md' }]);
  expect(() => install(root, 'other', [skill], { force: true })).toThrow('belongs to me');
  expect(actions(install(root, 'me', [{ ...skill, content: 'new' }]))).toEqual(['removed', 'removed', 'updated']);
  uninstall(root, 'me');
  expect(Object.keys(contents(root)).sort()).toEqual(['.codeflower-manifest.json', 'a', 'a/other.md']);
  uninstall(root, 'other');
  expect(existsSync(root)).toBe(false);
});

const samples: [Entry, string][] = [
  ...[
    '',
    '// only a comment',
    '{}',
    '{ }',
    '{"a":1}',
    '{\n\t"servers": {}\n}',
    '{ // why\n  "servers": {\n    /* b */ "b": {},\n  },\n}',
    '{"servers":{"ours":{"mine":1} /* c */,"z":2}}',
  ].map((text): [Entry, string] => [json, text]),
  ...[
    '',
    '# only a comment',
    'a = 1 # why',
    '[servers.b]\nc = """\n[x]\n"""',
    '[servers]\nb = {}',
    '[servers."ours"]\nmine = 1\n[servers.ours.env]\nA = "b"\n\n# z\n[z]',
  ].map((text): [Entry, string] => [toml, text]),
];

test('install, an update and uninstall leave a file byte for byte as it was', () => {
  const saved = fc.tuple(
    fc.constantFrom('', '\ufeff'),
    fc.constantFrom('\n', '\r\n'),
    fc.constantFrom('', '\n', '\n\n'),
  );
  for (const [entry, sample] of samples) {
    const property = fc.property(saved, fc.string(), ([mark, lineEnd, end], word) => {
      const original = mark + (sample + end).replaceAll('\n', lineEnd);
      const root = folderWith({ [entry.path]: original });
      for (const value of [entry.value, { word }]) {
        install(root, 'me', [{ ...entry, value }], { force: true });
        expect(readEntry(contents(root)[entry.path] ?? '', entry)).toBe(canonical(value));
      }
      uninstall(root, 'me');
      expect(contents(root)).toEqual({ [entry.path]: original });
    });
    fc.assert(property, { seed: 1, numRuns: 6 });
  }
});

test('what is not ours is replaced only by force, and comes back with its mode', () => {
  const root = folderWith({ 'b.md': '' });
  writeFileSync(join(root, 'a.md'), 'theirs', { mode: 0o600 });
  const items = [skill, { ...skill, path: 'a.md' }, { ...skill, path: 'b.md' }];
  expect(() => install(root, 'me', items)).toThrow(/a\.md .* --force/);
  expect(contents(root)).toEqual({ 'a.md': 'theirs', 'b.md': '' });
  expect(actions(install(root, 'me', items, { force: true }))).toEqual(['added', 'replaced', 'replaced']);
  expect(actions(uninstall(root, 'me'))).toEqual(['restored', 'restored', 'removed']);
  expect(contents(root)).toEqual({ 'a.md': 'theirs', 'b.md': '' });
  expect(statSync(join(root, 'a.md')).mode & 0o777).toBe(0o600);
});

test('what the user changed is neither overwritten nor removed', () => {
  const root = folderWith();
  install(root, 'me', [skill, json, toml]);
  for (const { path } of [skill, json, toml]) edit(root, path, (text) => text.replace(/^ours|(?<=")c(?=")/, 'mine'));
  const before = contents(root);
  expect(listInstalled(root).map(({ state }) => state)).toEqual(['changed', 'changed', 'changed']);
  expect(actions(install(root, 'me', [skill, json, toml], { force: true }))).toEqual(['kept', 'kept', 'kept']);
  expect(actions(uninstall(root, 'me'))).toEqual(['kept', 'kept', 'kept']);
  expect(contents(root)).toEqual(before);
});

test('entries and comments that came later stay, also in a file that was formatted anew', () => {
  const root = folderWith();
  install(root, 'me', [json, toml]);
  edit(root, json.path, () => `{"servers":{"b":1, /* why */ "ours":${JSON.stringify(json.value)}}}`);
  edit(root, toml.path, (text) => `${text.replaceAll(' = ', '=')}# why\n[servers.b]\n`);
  uninstall(root, 'me');
  expect(contents(root)).toEqual({
    [json.path]: '{"servers":{"b":1 /* why */ }}',
    [toml.path]: '\n# why\n[servers.b]\n',
  });
});

test.each([
  [json, '{"a" 1}', 'colon expected in line 1'],
  [json, '{"servers": []}', 'by hand'],
  [toml, 'a = ', 'config.toml is not valid'],
  [toml, 'servers = { b = 1 }', 'by hand'],
])('a file that cannot take the entry is left as it is: %#', (entry, text, message) => {
  const root = folderWith({ [entry.path]: text });
  expect(() => install(root, 'me', [skill, entry], { force: true })).toThrow(message);
  expect(contents(root)).toEqual({ [entry.path]: text });
});

test('neither a manifest nor a link leads out of the root, or into .git', () => {
  const outer = folderWith({ 'beside.md': skill.content, 'root/.git/config': skill.content });
  const root = join(outer, 'root');
  install(root, 'me', [skill]);
  symlinkSync('../beside.md', join(root, 'link.md'));
  for (const path of ['../beside.md', '.git/config', 'link.md']) {
    edit(root, '.codeflower-manifest.json', (text) => text.replace(/"path": ".*"/, `"path": "${path}"`));
    const before = contents(outer);
    expect(() => uninstall(root, 'me')).toThrow('not among the files');
    expect(() => install(root, 'other', [{ path, content: '' }], { force: true })).toThrow();
    expect(contents(outer)).toEqual(before);
  }
});
