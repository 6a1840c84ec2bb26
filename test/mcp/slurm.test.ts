import { expect, onTestFinished, test } from 'vitest';
import { jobField, reaches, student } from '../cluster/site.ts';
import { enginesFolder, giveTo, nodeProgram, user } from '../support/engines.ts';
import { installedCommand, userCache } from '../support/person.ts';
import { finish } from '../support/task.ts';
import { approve, connect, environmentOf } from './host.ts';

test('a proposed task is submitted to Slurm once, and followed to its result', { timeout: 240_000 }, async () => {
  const me = await student(finish('Counted.'), onTestFinished);
  giveTo(user, me.home);
  const [command, ...args] = [...user.prefix, nodeProgram, installedCommand, 'mcp'];
  const cluster = { PATH: user.env.PATH, SLURM_CONF: `${enginesFolder}/slurm/slurm.conf`, CODEFLOWER_CACHE: userCache };
  const host = await connect(me, approve, { command, args, cwd: me.home, env: { ...environmentOf(me), ...cluster } });
  const task = { prompt: 'Count.', sandbox: { isolate_network: true }, slurm: { time: '10m' } };
  const { id } = await host.call('propose_run', { task });
  const starts = await Promise.all([1, 2].map(() => host.call('start_run', { id, revision: 1 })));
  expect(host.forms[0]).toContain('--time=10');
  expect(starts[1].runId).toBe(starts[0].runId);
  const { outcome, job } = await host.follow(id);
  expect(outcome).toBe('done');
  await reaches(job.id, 'COMPLETED');
  expect(jobField(job.id, '%l')).toBe('10:00');
  expect(me.command('squeue', '-h', '-t', 'all', '-n', `codeflower-${starts[0].runId}`, '-o', '%i')).toBe(job.id);
  expect((await host.call('get_artifact', { id, artifactId: 'result' })).body).toBe('Counted.');
});
