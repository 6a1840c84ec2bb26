import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { approve, connect } from '../mcp/host.ts';
import { answer, newRunUser, pass } from './run-user.ts';

const reviewPlan = { participants: { a: { agent: 'claude' } }, steps: [{ kind: 'review', by: 'a' }] };

/** The branch has a commit and a blank line that is not committed, and main has moved on since it left. */
async function userOnFeatureBranch() {
  const user = await newRunUser();
  const fork = user.git('rev-parse main');
  user.git('commit -qam "My work"');
  user.terminal(`cd app; git switch -q main; echo later >theirs; git add theirs; git commit -qm later
    git switch -q mine; echo >>answer.txt`);
  const range = new RegExp(
    `Under review: ${fork.slice(0, 12)}\\.\\.\\w{12}, 1 commit since main and uncommitted changes\\.\\s+2 files: answer.txt, notes\\s+Untracked, and left out: loose, specs/APP-1.md`,
  );
  return { ...user, fork, range };
}

test('review takes the commits of a branch with the uncommitted changes, and names them', async () => {
  const user = await userOnFeatureBranch();
  user.model.steps.push(...answer(pass));
  const ended = await user.codeflower('review', '--reviewer', 'claude');
  expect([ended.code, user.model.requests[0].text], ended.output).toEqual([
    0,
    expect.stringContaining(`git diff ${user.fork} `),
  ]);
  for (const text of [ended.stdout, ended.result.summary, readFileSync(ended.result.report, 'utf8')])
    expect(text).toMatch(user.range);
});

test('a dry run and a plan have the same range, and --base HEAD narrows it', async () => {
  const user = await userOnFeatureBranch();
  const shown = async (...words) => (await user.codeflower(...words, '--dry-run')).output;
  expect(await shown('review')).toMatch(user.range);
  expect(await shown('run', user.plan(reviewPlan))).toMatch(user.range);
  expect(await shown('run', user.plan({ ...reviewPlan, source: { base: 'main' } }))).toMatch(user.range);
  expect(await shown('review', '--base', 'HEAD')).toMatch(/, only uncommitted changes\.\s+1 file: answer.txt\n/);
  expect(await shown('review', 'mine')).toMatch(/, 1 commit since main\.\s+1 file: notes\n\n/);
  user.git('switch -q --detach');
  user.git('branch -q -m main old');
  expect(await shown('review')).toMatch(/, only uncommitted changes\.\s+1 file: answer.txt\n/);
});

test('a plan that would review no change is refused', async () => {
  const user = await newRunUser();
  user.git('reset -q --hard');
  const ended = await user.codeflower('run', user.plan(reviewPlan), '--dry-run');
  expect([ended.code, ended.stderr]).toEqual([1, expect.stringMatching(/There is nothing to review.*beyond main/)]);
});

test('a review that a host proposes names the same range, for approval and in its result', async () => {
  const user = await userOnFeatureBranch();
  user.model.steps.push(...answer(pass));
  const host = await connect(user, approve);
  const id = await host.begin({ plan: { goal: 'Review my changes.', ...reviewPlan } });
  await host.follow(id);
  expect(host.forms[0]).toMatch(user.range);
  expect((await host.call('get_artifact', { id, artifactId: 'result' })).body).toMatch(user.range);
});
