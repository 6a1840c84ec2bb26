import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openBoard } from '../../src/teams/board/board.ts';
import { tasksFileSchema } from '../../src/teams/board/records.ts';
import * as rules from '../../src/teams/board/rules.ts';
import { UserError } from '../../src/text/user-error.ts';
import { newUser } from '../support/task.ts';

async function boardUser() {
  const user = await newUser();
  const board = openBoard('crew', user.path('.codex-teams'));
  await board.init('The goal');
  const at =
    (minute: number) =>
    (line: string, ...more: string[]) => {
      const env = { CODEX_TEAMS_NOW: new Date(minute * 60_000).toISOString() };
      const [group, verb, ...words] = line.split(' ');
      return user.codeflower(['team', group, verb, 'crew', ...words, ...more], { env });
    };
  return { ...user, board, at };
}

test("the board's commands keep dependencies, leases, results and notes", async () => {
  const { at, read, list, board } = await boardUser();
  const json = async (minute: number, line: string) => JSON.parse((await at(minute)(line, '--json')).stdout);
  const refusal = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });
  expect((await at(0)('task add --title', 'One\n\x1b[2Jline')).stdout).toBe('task-001  open  -  One line\n');
  await at(0)('task add --title Two --depends-on task-001');
  expect(await at(0)('task claim --actor ann', '')).toMatchObject(refusal('has no task ""'));
  expect(await at(0)('task claim task-002 --actor ann')).toMatchObject(refusal('waits for task-001'));
  expect(await json(0, 'task claim task-001 --actor ann')).toMatchObject({
    lease_expires_at: '1970-01-01T00:15:00.000Z',
  });
  await at(10)('task renew task-001 --actor ann');
  expect(await at(20)('task claim task-001 --actor bob')).toMatchObject(refusal('ann holds it'));
  expect((await at(20)('task claim --actor bob')).code).toBe(2);
  expect(await json(25, 'task claim --actor bob')).toMatchObject({ id: 'task-001', claimed_by: 'bob' });
  expect(await at(26)('task complete task-001 --actor ann')).toMatchObject(refusal('bob holds it'));
  expect(await at(26)('task complete task-001 --actor bob --meta {a')).toMatchObject(refusal('--meta is not JSON'));
  await at(26)('task complete task-001 --actor bob --result Fine --meta {"a":1}');
  expect(await at(26)('task reopen task-001 --actor leader')).toMatchObject(refusal('final'));
  await at(26)('task claim task-002 --actor ann --lease-sec 60');
  expect(await json(27, 'task list --reclaim')).toMatchObject([
    { status: 'done', result: 'Fine', result_meta: { a: 1 } },
    { status: 'open' },
  ]);
  await board.claim('task-002', { actor: 'ann' });
  expect(await json(27, 'task reopen task-002 --actor leader')).toMatchObject({ status: 'open' });
  await board.claim('task-002', { actor: 'ann' });
  expect(await json(27, 'task fail task-002 --actor ann')).toMatchObject({ status: 'failed' });

  await at(28)('note add --actor leader --text All');
  appendFileSync(join(board.directory, 'journal.jsonl'), '{"ts":"cut sh');
  await at(28)('note add --actor leader --text Some --task task-001');
  expect(await json(28, 'note list --task task-001')).toMatchObject([{ text: 'Some' }]);
  await at(29)('state init --goal Anew');
  await at(29)('member bind ann --agent-id 7');
  expect(await json(29, 'state finish')).toMatchObject({
    goal: 'Anew',
    finish_status: 'ok',
    members: { ann: { agent_id: '7' } },
  });
  expect([board.tasks().length, board.notes().length]).toEqual([2, 2]);
  expect(list('.codex-teams/crew').sort()).toEqual([
    '.gitignore',
    'artifacts',
    'journal.jsonl',
    'locks',
    'runs',
    'state.json',
    'tasks.json',
  ]);
  expect(read('.codex-teams/crew/.gitignore')).toBe('*\n');
});

test('a board follows no link, and leaves a damaged file as it is', async () => {
  const { board, write, read, path, list } = await boardUser();
  expect(() => openBoard('../crew')).toThrow('not the name of a team');
  await expect(openBoard('other', path('.codex-teams')).add({ title: 'a' })).rejects.toThrow('team state init other');
  symlinkSync(write('mine'), join(board.directory, 'journal.jsonl'));
  await expect(board.note({ actor: 'ann', text: 'a' })).rejects.toThrow('is a link');
  write('.codex-teams/crew/tasks.json', '{"version": 1, "tasks": [{}]}');
  await expect(board.add({ title: 'a' })).rejects.toThrow('damaged at tasks.0');
  expect([read('mine'), read('.codex-teams/crew/tasks.json')]).toEqual(['', '{"version": 1, "tasks": [{}]}']);
  rmSync(path('.codex-teams'), { recursive: true });
  mkdirSync(path('elsewhere'));
  symlinkSync(path('elsewhere'), path('.codex-teams'));
  await expect(board.init('a')).rejects.toThrow('is a link');
  expect(list('elsewhere')).toEqual([]);
});

test('in any order of commands, a live claim stays with its holder and an ended task stays ended', () => {
  const verbs = fc.constantFrom('claim', 'claim', 'renew', 'done', 'failed', 'reopen');
  const step = fc.tuple(verbs, fc.nat(1), fc.constantFrom('ann', 'bob'), fc.nat(700_000));
  const property = fc.property(fc.array(step, { minLength: 20, maxLength: 40 }), (steps) => {
    let time = 0;
    const tasks = [rules.add({ title: 'a' })([], new Date(0))];
    tasks.push(rules.add({ title: 'b', dependsOn: ['task-001'] })(tasks, new Date(0)));
    for (const [verb, index, actor, passed] of steps) {
      time += passed;
      const { id, status, claimed_by, lease_expires_at } = tasks[index];
      const isFree = status === 'open' || (status === 'claimed' && Date.parse(lease_expires_at) <= time);
      const isAllowed =
        verb === 'claim'
          ? isFree && (index === 0 || tasks[0].status === 'done')
          : status === 'claimed' && (verb === 'reopen' || claimed_by === actor);
      const { claim, renew, reopen, end } = rules;
      const rule =
        verb === 'done' || verb === 'failed' ? end(verb, id, { actor }) : { claim, renew, reopen }[verb](id, { actor });
      if (isAllowed) tasks[index] = rule(tasks, new Date(time));
      else expect(() => rule(tasks, new Date(time))).toThrow(UserError);
    }
  });
  fc.assert(property, { seed: 1 });
});

test('a stored task with a field of the wrong kind is refused', () => {
  const task = rules.add({ title: 'a' })([], new Date(0));
  const isTaken = (changed: object) => tasksFileSchema.safeParse({ version: 1, tasks: [changed] }).success;
  expect(isTaken(task)).toBe(true);
  for (const key of ['id', 'title', 'detail', 'depends_on', 'status', 'claimed_by', 'result', 'created_at'])
    for (const value of [null, 1, [1], {}]) expect(isTaken({ ...task, [key]: value }), key).toBe(false);
  for (const tasks of [null, {}, [null]]) expect(tasksFileSchema.safeParse({ version: 1, tasks }).success).toBe(false);
});

test('8 processes claim 200 tasks while some are killed: none is claimed twice, and none is lost', async () => {
  const { board, path, read } = await boardUser();
  for (let count = 0; count < 200; count++) await board.add({ title: `Part ${count}` });
  const outfile = path('claimer.mjs');
  await build({
    entryPoints: [join(import.meta.dirname, 'claimer.ts')],
    bundle: true,
    platform: 'node',
    format: 'esm',
    outfile,
  });
  const killed: string[] = [];
  let [started, granted, doomed] = [0, 0, 0];
  /** Twelve are killed just after a claim, as they take the lock again, and are replaced. */
  const work = async (): Promise<void> => {
    const actor = `worker-${++started}`;
    const child = spawn(process.execPath, [outfile, path('.codex-teams'), actor, path('claims')], {
      env: {},
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    child.stdout.on('data', (dots) => {
      granted += dots.length;
      if (doomed === 12 || granted < 10 * (doomed + 1)) return;
      child.stdout.removeAllListeners('data');
      setTimeout(() => child.kill('SIGKILL'), ++doomed % 4);
    });
    const [code, signal] = await once(child, 'exit');
    if (!signal) return expect(code).toBe(0);
    killed.push(actor);
    return work();
  };
  await Promise.all(Array.from({ length: 8 }, work));

  const claims = read('claims')
    .trim()
    .split('\n')
    .map((line) => line.split(' '));
  const tasks = board.tasks();
  expect(killed.length).toBeGreaterThanOrEqual(8);
  expect(new Set(claims.map(([id]) => id)).size).toBe(claims.length);
  for (const [id, actor] of claims) expect(rules.findTask(tasks, id).claimed_by).toBe(actor);
  const left = tasks.filter(({ status }) => status !== 'done');
  expect(left.filter(({ claimed_by }) => !killed.includes(claimed_by))).toEqual([]);
  vi.stubEnv('CODEX_TEAMS_NOW', new Date(Date.now() + 901_000).toISOString());
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const _ of left) await board.complete((await board.claim(undefined, { actor: 'last' })).id, { actor: 'last' });
  expect(board.tasks().filter(({ status }) => status === 'done')).toHaveLength(200);
});
