import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { type Account, folderFor, giveTo, nodeProgram, root, runAs, sifImage, user } from '../support/engines.ts';
import { machineWith } from '../support/fuse.ts';
import { installedCommand, userCache } from '../support/person.ts';
import { finish, newUser } from '../support/task.ts';

async function freePorts(count: number): Promise<string[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => String(server.address().port));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** A job sees the /dev of its slurmd, so each machine gets a Slurm of its own. Returns its slurm.conf. */
async function startSlurm(administrator: Account): Promise<string> {
  const script = join(import.meta.dirname, '../../scripts/engines/60-slurm.sh');
  const [ENG_SLURMCTLD_PORT, ENG_SLURMD_PORT] = await freePorts(2);
  // With cgroups, Slurm would clear away what a task left.
  const env = { ENG_DIR: folderFor(root), ENG_PROCTRACK: 'pgid', ENG_SLURMCTLD_PORT, ENG_SLURMD_PORT };
  onTestFinished(() => void runAs(root, [script, 'stop'], env), 60_000);
  runAs(administrator, [script], env);
  return join(env.ENG_DIR, 'slurm/slurm.conf');
}

test.each([
  ['closed', true],
  ['hanging', true],
  ['working', false],
] as const)("sbatch runs an ordinary user's task on a .sif where FUSE is %s", async (fuse, isUnpacked) => {
  const machine = machineWith(fuse);
  const SLURM_CONF = await startSlurm(machine.asRoot);
  const me = await newUser(finish(), { config: { engine: 'apptainer', image: sifImage } });
  giveTo(user, me.home);
  const images = join(userCache, 'images');
  rmSync(images, { recursive: true, force: true });
  const env = { SLURM_CONF, HOME: me.home, TMPDIR: me.path('tmp'), CODEFLOWER_CACHE: userCache };
  const line = `${nodeProgram} ${installedCommand} task -o out Work.`;
  const id = runAs(user, ['sbatch', '--parsable', `--chdir=${me.home}`, '--wrap', line], env).trim();
  const state = () => runAs(user, ['squeue', '-h', '-t', 'all', '-j', id, '-o', '%T'], env).trim();
  await expect.poll(state, { interval: 250, timeout: 100_000 }).not.toMatch(/ING$/);
  expect(state(), me.read(`slurm-${id}.out`)).toBe('COMPLETED');
  expect(me.read('out/report.html')).toContain('What was found.');
  expect(readdirSync(images).some((name) => name.startsWith('unpacked-'))).toBe(isUnpacked);
  expect([machine.processes(), me.leftovers()]).toEqual(['', []]);
});
