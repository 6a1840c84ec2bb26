import { expect, test } from 'vitest';
import { answer, newRunUser } from './run-user.ts';

test("a run's check fails if it hides a failure or changes the commit's files, and may build", async () => {
  const user = await newRunUser();
  const checks = ['touch built', 'test -e built; git diff-index --quiet HEAD', 'false | tee log', 'echo more >> notes'];
  const { result, output } = await user.codeflower(
    'run',
    user.plan({ participants: {}, steps: [{ kind: 'check', checks }] }),
  );
  expect(
    result.checks.map(({ passed }) => passed),
    output,
  ).toEqual([true, true, false, false]);
});

test('a file that git tracks is a result, even if a .gitignore matches it', async () => {
  const user = await newRunUser();
  user.terminal(
    'cd app; mkdir dist; echo 1 >dist/kept; git add dist; echo dist >>.gitignore; git add .gitignore; git commit -qm dist',
  );
  const steps = [{ kind: 'check', checks: ['touch dist/built', 'echo 2 >dist/kept'] }];
  const { result, output } = await user.codeflower('run', user.plan({ participants: {}, steps }));
  expect(
    result.checks.map(({ passed }) => passed),
    output,
  ).toEqual([true, false]);
});

test('a check that cannot be parsed is refused before any agent works', async () => {
  const user = await newRunUser();
  user.models.claude.steps.push(...answer('Made.', 'touch new'));
  const steps = [{ kind: 'implement', by: 'a' }, { kind: 'check' }];
  const plan = user.plan({ participants: { a: { agent: 'claude' } }, checks: ['echo "open'], steps });
  const { code, stderr } = await user.codeflower('run', plan);
  expect([code, stderr, user.models.claude.requests]).toEqual([1, expect.stringContaining('no valid shell text'), []]);
});

test("a check with a host's path is refused before the start", async () => {
  const user = await newRunUser();
  const steps = [{ kind: 'check', checks: [`test -s ${user.path('app/notes')}`] }];
  const { code, stderr } = await user.codeflower('run', user.plan({ participants: {}, steps }), '--dry-run');
  expect([code, stderr]).toEqual([1, expect.stringContaining('Write /data/code/app/notes')]);
});

test('the summary names the files that the automatic commit took', async () => {
  const user = await newRunUser();
  user.models.claude.steps.push(...answer('Made.', 'echo more >>notes; git commit -qam More; touch built-a built-b'));
  const steps = [{ kind: 'implement', by: 'a' }, { kind: 'check' }];
  const plan = user.plan({ participants: { a: { agent: 'claude' } }, checks: ['true'], steps });
  const { result, output } = await user.codeflower('run', plan);
  expect(result?.summary.match(/An automatic commit.*/g), output).toEqual([
    'An automatic commit took 2 files that the agent left uncommitted: built-a, built-b',
  ]);
});

test('a check may build anew a binary that only the automatic commit added', async () => {
  const user = await newRunUser();
  user.terminal("cd app; printf '\\0a' >base.bin; git add base.bin; git commit -qm binary");
  const work = "printf '\\0b' | tee base.bin kept.bin >ini.o; echo 1 >new.c; git add kept.bin; git commit -qm Kept";
  user.models.claude.steps.push(...answer('Made.', work));
  const checks = ['ini.o', 'new.c', 'kept.bin', 'base.bin'].map((name) => `printf '\\0c' >${name}`);
  const steps = [{ kind: 'implement', by: 'a' }, { kind: 'check' }];
  const plan = user.plan({ participants: { a: { agent: 'claude' } }, checks, steps });
  const { result, output } = await user.codeflower('run', plan);
  expect(
    result.checks.map(({ passed }) => passed),
    output,
  ).toEqual([true, false, false, false]);
});
