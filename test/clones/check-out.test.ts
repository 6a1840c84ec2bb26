import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkOut } from '../../src/git/clone/check-out.ts';
import { pinSource } from '../../src/git/source.ts';
import { inodeOf } from '../../src/sandbox/guards/mounts.ts';
import { filesOf } from '../support/repository.ts';
import { run } from '../support/scripted-model.ts';
import { finish } from '../support/task.ts';
import { cloner } from './cloner.ts';

const put = 'put() { mkdir -p "$(dirname "$1")"; printf "%s\\n" "$2" >"$1"; }';

test('the gate and all that an agent loads are as in the base, and the rest is as in the commit', async () => {
  const hooks = '{"hooks":[{"command":"\\"$CLAUDE_PROJECT_DIR\\"/tools/hook.sh"}],"allow":["Edit(src/work.ts)"]}';
  const guarded = ['docs/rules.md', 'docs/deep.md', 'tools/hook.sh', 'real/verify', 'shared/a/SKILL.md', 'ci/lib'];
  const user = await cloner(`${put}
    for name in ${guarded.join(' ')} src/work.ts sub/AGENTS.md .mcp.json; do put $name base; done
    put notes.md 'See @docs/rules.md, @docs/later.md and @src'; ln -s notes.md CLAUDE.md; put docs/rules.md @deep.md
    put .claude/settings.json '${hooks}'; ln -s ../shared .claude/skills; ln -s real scripts
    git add .; git commit -qm base; cp -a . ../base`);
  const source = await pinSource({ folder: user.repository });
  const added = [
    'src/Claude.MD',
    'a/b/.Codex/config.toml',
    'opencode.jsonc',
    'docs/later.md',
    'real/verify.d',
    'ci/new',
  ];
  const commit = user.shell(`${put}
    git rm -qr .mcp.json tools scripts; ln -s src tools; put scripts/verify work
    for name in ${[...guarded.filter((name) => name !== 'tools/hook.sh'), ...added].join(' ')} notes.md src/work.ts sub/AGENTS.md
    do put $name work; done
    put .gitattributes '* text eol=crlf'; git add . 2>/dev/null; git commit -qm work; git rev-parse HEAD`);
  const fromBase = { commit: source.start, paths: ['scripts/verify', 'ci/'], agentConfig: true };
  const { folders, shownFromBase } = await checkOut(user.owner, source, commit, { writable: false, fromBase });

  const top = folders[0].source;
  const work = /^(\.git|\.gitattributes|src\/work\.ts|real\/verify\.d|file)$/;
  expect(filesOf(top, work)).toEqual(filesOf(user.path('base'), work));
  for (const name of ['src/work.ts', 'real/verify.d']) expect(readFileSync(`${top}/${name}`, 'utf8')).toBe('work\r\n');
  const changed = user.shell('git diff --name-only --no-renames HEAD^').split('\n');
  expect(shownFromBase).toEqual(changed.filter((name) => !work.test(name)));
  const status = `GIT_OBJECT_DIRECTORY=$PWD/.git/objects git -C ${top} status --short`;
  expect(user.shell(status)).toBe('');
});

test('read-only checkouts are shared, and each writable one is new', async () => {
  const user = await cloner('echo x >untracked');
  const source = await pinSource({ folder: user.repository });
  const get = (writable: boolean) => checkOut(user.owner, source, source.start, { writable });
  const checkouts = await Promise.all([false, false, true, true].map(get));
  const tops = checkouts.map(({ folders }) => folders[0].source);
  expect([tops[0] === tops[1], new Set(tops).size]).toEqual([true, 3]);
  for (const top of tops) expect(Object.keys(filesOf(top))).toEqual(['file']);
  await checkouts[2].remove();
  expect(tops.map(existsSync)).toEqual([true, true, false, true]);
});

test('in a sandbox, git works in a read-only checkout, and nothing can write it', async () => {
  const user = await cloner(
    `cd ..; mv repo lender; git clone -qs lender repo; cd repo; echo two >file; git commit -qam two`,
  );
  const source = await pinSource({ folder: user.repository });
  const { folders } = await checkOut(user.owner, source, source.start, { writable: false });
  const script = `git log --format=%s; git status --short; git diff --stat HEAD^ | wc -l
    for attempt in 'echo x >file' 'touch new' 'git commit --allow-empty -m x' 'touch /kit/git/*/objects-0/x'; do
      if sh -c "$attempt" 2>/dev/null; then echo "allowed: $attempt"; fi
    done`;
  user.model.steps.push(...finish(), run(`(${script}) >/data/output/out/seen 2>&1`), ...finish());
  const { directory } = await user.task('-o', 'out', 'Begin.');
  // No flag gives a task a checkout: only a run does.
  const spec = JSON.parse(readFileSync(`${directory}/task.json`, 'utf8'));
  spec.folders.push(...folders.map((folder) => ({ ...folder, inode: inodeOf(folder.source) })));
  writeFileSync(`${directory}/task.json`, JSON.stringify(spec));
  const before = filesOf(folders[0].source, /^$./);
  const { code, output } = await user.task('--continue', directory, 'Review.');
  expect([code, user.read('out/seen')], output).toEqual([0, 'two\nfirst\n2\n']);
  expect(filesOf(folders[0].source, /^$./)).toEqual(before);
});
