import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { strictPrelude, strictShell } from '../../src/task/sandbox/strict-shell.ts';

const failing = [
  'false | tee log',
  'true | false | cat',
  'false; true',
  'false\ntrue',
  'false && true\ntrue',
  '! grep -q yes file\ntrue',
  '! yes | grep -q y',
  '! cat missing | grep -q password',
  '! { echo error; false; } | grep -q error',
  '! ({ echo error; false; } | grep -q error)',
  '! test -n "$(false)"',
  'echo "$(false)"',
  'echo `false`',
  'echo "`echo \\`true\\`; false`"',
  'export A=$(false)',
  'a=$(false; true)',
  'a=$(false | cat)',
  'echo $(echo $(exit 3))',
  'echo $(( $(echo 1; false) + 1 ))',
  'test -z "$(cat missing | grep x)"',
  'test -z "$(grep x missing)"',
  'test -z "$(false)" || exit 1',
  'a=$(grep no file)',
  'a=$(grep no missing); true',
  'a=$(cat missing | grep x); true',
  'a=$(grep no file || exit 1); true',
  'a=$(grep no file); test $? = 0',
  'a=$(grep no file) || exit 1; true',
  '{ a=$(cat missing | grep x); true; } && true',
  'echo $(a=$(cat missing | grep x); true)',
  'for name in $(ls missing); do :; done',
  'cat <<END\n$(false)\nEND',
  'echo $(false <<END | cat\na\nEND\n)',
  'false <<END | cat\ntext\nEND\ntrue',
  'grep no file | tee log',
  'echo no | diff file - | head',
  'grep no file | wc -l',
  "grep no file | awk '{ print; exit }'",
  'grep no file | while read name; do test -f $name; done',
  'grep -c yes file | grep -qx 0',
  'grep no missing | wc -l | grep -qx 0',
  'grep -c no file | grep -x 1 | tee log',
  '{ false; grep no file; } | wc -l | grep -qx 0',
  'false | tee log || exit 1',
  '(false; true) || exit 1',
  '{ false; true; } && true',
  'for word in no yes; do grep -q $word file; done && true',
  'f() { false | cat; true; }; f',
  '{ echo yes; sleep 0.2; echo more; exit 3; } | grep -q yes',
  'if false | tee log; then :; else exit 1; fi',
  'if ! false | tee log; then exit 1; fi',
  'if { echo error; false; } | grep -q error; then exit 1; fi',
  '{ echo error; false; } | grep -q error && exit 1; true',
  'if true; then false; true; fi',
  'case a in a) false | cat;; esac',
  'true | false # a comment',
];

const passing = [
  'yes | grep -q y',
  'yes | cat | head -n 1',
  'seq 200000 | grep -q 1',
  // As Python does, this writer takes a closed pipe for an error of its own.
  '(trap "" PIPE; seq 200000) | grep -q 1',
  '! grep -q no file\ntrue',
  '! cat file | grep -q no',
  '! grep no file | grep -v fine',
  'grep -c NaN file | grep -qx 0',
  'grep NaN file | wc -l | grep -qx 0',
  'cat file | grep -c NaN | grep -x 0 | tee log',
  'grep -c NaN file | { read n; [ $n = 0 ]; }',
  'grep NaN file | (! grep .)',
  "grep -c NaN file | awk '{ exit ($1 > 0) }'",
  'grep NaN file | cmp - /dev/null',
  'echo no | diff file - | grep -q "^[>+] *no$"',
  'false || true',
  'false | cat || true',
  '{ false || true; } | cat',
  'false && false || true; true',
  'test "$(cat missing)" = yes || test "$(cat file)" = yes',
  'a=$(false) || a=1; test $a = 1',
  'false || test $? = 1',
  'false || echo $? | grep -qx 1',
  'false || test "$(echo $?)" = 1',
  'if false; then exit 1; elif yes | grep -q y; then :; else exit 1; fi',
  'if [ -n "$(ls missing)" ]; then exit 1; fi',
  'until cat later | grep -q yes; do cp file later; done',
  'grep -q no file && { echo found; exit 1; }; true',
  'for word in a b; do [ $word = a ] && continue; echo $word; done',
  'test -z "$(grep no file)"',
  'n=$(grep -c ",," file); [ "$n" -eq 0 ]',
  'n="$(cat file | grep -c no)"\ntest $?$n = 10',
  'for f in file; do n=`grep -c no $f`; test $n = 0; done',
  '{ n=$(grep -c no file); test $n = 0; } && true',
  'test $(n=$(grep -c no file); echo $n) = 0',
  'test $(grep no file | wc -l) = 0',
  'test "$(grep no file; grep yes file)" = yes',
  'cat <<END | grep -qx "a yes"\na $(cat file)\nEND',
  `a=$(cat <<'END' | tr a 'b'\na's\nEND\n); test $a = "b's"`,
  'test "$(cat <<END\na\nEND\n)" = a && true',
  'cd / && a=1; test "$PWD$a" = /1',
  'set -u -- a b; echo "$1" | grep -qx a; test "$(echo $2)$#" = b2',
  'set +e; false; false | cat; true',
  'sleep 9 >/dev/null 2>&1 & kill $!',
  'echo "ü|" \'$(false)\' |\n  grep -q ü # false | true',
  'test "`echo "a b" | tr -d " "`" = ab',
];

function endOf(shell: string[], text: string, options = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'codeflower-shell-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, 'file'), 'yes\n');
  writeFileSync(join(cwd, 'script'), `${strictPrelude(join(cwd, 'note'))} ${strictShell(text, options)}`);
  const { status, stderr } = spawnSync(shell[0], [...shell.slice(1), 'script'], { cwd, encoding: 'utf8' });
  expect(stderr).not.toMatch(/syntax|_cf_/i);
  return { status, stderr };
}

const statusOf = (shell: string[], text: string) => endOf(shell, text).status;

const shells = [['bash'], ['dash'], ['busybox', 'sh']];

describe.each(shells)('%s', (...shell) => {
  // A laptop may lack it.
  const isMissing = spawnSync(shell[0], ['--help']).error !== undefined;
  test.skipIf(isMissing).each(failing)('fails: %j', (text) => expect(statusOf(shell, text)).toBeGreaterThan(0));
  test.skipIf(isMissing).each(passing)('passes: %j', (text) => expect(statusOf(shell, text)).toBe(0));
  test.skipIf(isMissing).each([
    ['true; test -s "nö_ne"; true', 'test -s "nö_ne"'],
    ['n=$(false); true', 'n=$(false)'],
    ['[ -f none ] && echo a\ntrue', '[ -f none ] && echo a'],
    ['! grep -q yes file; true', '! grep -q yes file'],
    ['true | test a = b | cat', 'test a = b'],
    ['echo "$(true; test a = b; true)"', 'test a = b'],
    ['echo `test a = b`', 'test a = b'],
    ['f() { test a = b; true; }; f 2>&1', 'test a = b'],
    ['(false; true)', '(false; true)'],
    ['trap "rm file" EXIT; false; true', 'false'],
  ])('names what ended %j', (text, command) => {
    const { status, stderr } = endOf(shell, `exec >&2; ${text}`);
    expect([status, stderr.match(/codeflower:/g)?.length]).toEqual([1, 1]);
    expect(stderr).toContain(`\`${command}\` exited with status 1. If `);
  });
  // Each has one command that may fail, and is to pass only if $1 is yes.
  test
    .skipIf(isMissing)
    .each([
      '(echo $1; exit 3) | grep -qx yes',
      'ls missing | cat - file | grep -qx $1',
      'echo $1 | cat - missing | grep -qx yes && true',
      'ls missing; grep -q $1 file',
      'grep -q $1 file && ls missing; true',
      'grep -q $1 file && ls missing && false; true',
      'test -f $1.gz && false; grep -q $1 file',
      'test $1 = no && grep -q $1 file; true',
      'false || test $1 = no && grep -q $1 file; true',
      'test "$(echo $1; ls missing)" = yes',
      'test "$(test $1 = no && false; echo yes)" = yes',
    ])('the cure for %j, followed to the letter, passes good work alone', (text) => {
    const { stderr } = endOf(shell, `set -- yes; ${text}`);
    const [, old = '', cure = ''] = /codeflower: `(.*)` exited .* write `(.*)` in its place/.exec(stderr) ?? [];
    expect(old, stderr).not.toBe('');
    const cured = text.replace(old, () => cure);
    const passes = (word: string) => statusOf(shell, `set -- ${word}; ${cured}`) === 0;
    expect([passes('yes'), passes('no')], cured).toEqual([true, false]);
  });
  test.skipIf(isMissing).each(['true; false', 'false || exit 1; true', 'f() { true; }; f && false'])(
    'gives no cure for %j, which any shell fails',
    (text) => expect(endOf(shell, text)).toEqual({ status: 1, stderr: '' }),
  );
});

test('a hidden script is named by its line alone', () => {
  const { stderr } = endOf(['bash'], 'true\ntest 1 = 42\ntrue', { isHidden: true });
  expect(stderr).toMatch(/^codeflower: a command on line 2 exited with status 1\. [^4]*$/);
});

test.each([
  ['diff <(cat missing) <(cat missing)', 1],
  ['[[ -z $(exit 3) ]]; true', 3],
  ['false |& cat', 1],
  ['mkdir made && cd $_; test -f ../file', 0],
  ['time false | cat', 1],
  ['i=0; while read l; do ((i++)); done < file; ((i == 1))', 0],
  ['i=1; ((--i)); (( i += 0, j = 0 )); let i++; true && ((j++)); test $i$j = 11', 0],
  ['test "$(i=0; ((i++)); echo $i)" = 1', 0],
  ['n=0; ((n > 0)); true', 1],
  ['n=0; ((n++ > 0)); true', 1],
  ['n=0; let "n > 0"; true', 1],
  ['((n = 1 / 0)); true', 1],
  ['n=2; while ((n--)); do :; done; n=0; ((n++)) || exit 4', 4],
  ['head -n 1 <(yes); [[ $(<file) == yes ]]', 0],
  ['f() { cat file | grep -q yes; }; export -f f; bash -c f', 0],
])("bash's own %j ends with %d", (text, status) => expect(statusOf(['bash'], text)).toBe(status));

test('text that cannot be parsed is refused', () => {
  expect(() => strictShell('true\necho "open')).toThrow(/line 2.*#! line/s);
});
