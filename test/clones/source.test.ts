import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { changedFilesOf, patchOf } from '../../src/git/changes.ts';
import { createClone } from '../../src/git/clone/clone-folder.ts';
import { pinSource } from '../../src/git/source.ts';
import { filesOf } from '../support/repository.ts';
import { cloner, oddFiles } from './cloner.ts';

test('a snapshot keeps every kind of file, and leaves HEAD, index and files as they were', async () => {
  const user = await cloner(`${oddFiles('old')}; seq 50 >long; echo '*.key' >.gitignore; git add .; git commit -qm odd
    git config core.splitIndex true; git update-index --split-index
    git mv long moved; rm link-old; ln -s file link-old; chmod -x tool-old; printf '\\0' >>binary-old; rm ./-dash-old
    echo staged >>file; git add file; echo unstaged >>file; echo more >>"$(printf 'latin\\351-old')"
    mkdir named; (cd named; ${oddFiles('new')}; echo x >a.key); echo x >-named; echo x >unnamed`);
  const before = user.everything();
  const source = await pinSource({ folder: user.repository, uncommitted: true, include: ['named', '-named'] });
  expect(user.everything()).toEqual(before);
  expect(source).toMatchObject({ repository: user.repository, head: user.shell(`git rev-parse ${source.start}^`) });
  expect(source.snapshotted).toEqual(expect.arrayContaining(['moved', 'named/two\nlines-new', '-named']));

  user.shell('git gc -q --prune=now');
  const { clone } = await createClone(user.owner, source, 'work');
  expect(filesOf(clone.directory)).toEqual(filesOf(user.repository, /^(\.git|unnamed|named\/a\.key)$/));
  const files = await changedFilesOf(user.repository, source.head, source.start);
  expect(files).toContainEqual({ status: 'renamed', oldPath: 'long', path: 'moved', added: 0, removed: 0 });
  expect(files).toContainEqual({ status: 'modified', path: 'binary-old', added: null, removed: null });
  expect(files).toContainEqual({ status: 'added', path: 'named/two\nlines-new', added: 1, removed: 0 });
  expect(files).toContainEqual({ status: 'deleted', path: '-dash-old', added: 0, removed: 1 });
});

test('a revision takes only the named files from disk, and nothing to take makes no commit', async () => {
  const user = await cloner('git tag -a -m one one; echo two >file; git commit -qam two; mkdir sub; echo x >sub/spec');
  const [folder, first, second] = [user.path('repo/sub'), ...user.shell('git rev-parse HEAD^ HEAD').split('\n')];
  expect(await pinSource({ folder, uncommitted: true })).toMatchObject({ head: second, start: second });
  const source = await pinSource({ folder, revision: 'one', include: ['spec'] });
  expect(source).toMatchObject({ head: first, snapshotted: ['sub/spec'] });
  expect(user.shell(`git show ${source.start}:file`)).toBe('one');
});

test('a source that cannot be had says why', async () => {
  const user = await cloner(
    'echo x >a.key; echo a.key >.git/info/exclude; git init -q new; git commit -q --allow-empty -m 2',
  );
  const refused = (request: object) => expect(pinSource({ folder: user.repository, ...request })).rejects;
  await refused({ folder: user.home }).toThrow(/not in a git repository/);
  await refused({ folder: user.path('repo/new') }).toThrow(/no commit yet/);
  for (const revision of ['nope', '--all', '^HEAD']) await refused({ revision }).toThrow(/has no commit "/);
  await refused({ revision: 'HEAD^', uncommitted: true }).toThrow(/belong to HEAD/);
  const problems = { 'a.key': /git ignores it/, gone: /does not exist/, '../tmp': /is outside/, new: /of its own/ };
  for (const [name, problem] of Object.entries(problems)) await refused({ include: [name] }).toThrow(problem);
});

test('a patch runs none of the programs of the repository, and a long one is cut', async () => {
  const user = await cloner(`echo '* diff=own' >.git/info/attributes; seq 200000 >file; git commit -qam long
    git config diff.own.textconv 'echo converted'; git config diff.external 'echo external'`);
  const patch = await patchOf(user.repository, 'HEAD^', 'HEAD', 1024);
  expect(patch).toMatch(/\n-one\n\+1\n.*\n\+\d+\n\[… cut at 1 KiB.*\]\n$/s);
  expect(patch.length).toBeLessThan(1200);
});

test('a clone is made once, also beside what a killed process left', async () => {
  const user = await cloner('git branch story');
  const source = await pinSource({ folder: user.repository });
  user.write(`state/tasks/abc123/draft-${user.shell('echo $$')}-x/files/half`);
  const [first, second] = await Promise.all([1, 2].map(() => createClone(user.owner, source, 'story/1')));
  expect([second, first.clone.branch, first.folder.target]).toEqual([first, 'story-1', '/data/code/repo']);
  user.write('state/tasks/abc123/clone/files/work');
  await createClone(user.owner, source, 'story/1');
  expect(Object.keys(filesOf(first.clone.directory))).toEqual(['file', 'work']);
  expect(readdirSync(user.owner.directory)).toEqual(['clone']);
  await expect(createClone(user.owner, source, 'a..b')).rejects.toThrow(/cannot have a branch/);
});
