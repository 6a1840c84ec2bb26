import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  enginesFolder,
  folderFor,
  folderImage,
  giveTo,
  nodeProgram,
  root,
  sifImage,
  user,
} from '../support/engines.ts';
import { machineWith } from '../support/fuse.ts';
import { installedCommand, personOn } from '../support/person.ts';
import { finish, newUser } from '../support/task.ts';
import { runSandbox, startSandbox } from './sandbox.ts';

const onSif = (machine) => ({ engine: 'apptainer', image: sifImage, account: machine.asUser }) as const;
// GNU stat asks for a file's time of birth with statx, as the agents do.
const look = 'stat /etc/debian_version';

test.each([
  ['closed', /cannot be opened/],
  ['hanging', /gave no answer/],
] as const)('where FUSE is %s, a .sif is unpacked once for tasks that start together', async (fuse, reason) => {
  const machine = machineWith(fuse);
  const options = { cacheDirectory: folderFor(user) };
  const start = () => runSandbox(onSif(machine), look, options);
  const results = [...(await Promise.all([start(), start(), start()])), await start()];
  expect(results.flatMap(({ progress }) => progress.match(/^Unpacking.*/gm) ?? [])).toEqual([
    expect.stringMatching(reason),
  ]);
  expect(machine.processes()).toBe('');
});

test('where FUSE works, a .sif is mounted, and FUSE is tried again only after libfuse has changed', async () => {
  const options = { cacheDirectory: folderFor(user) };
  const images = join(options.cacheDirectory, 'images');
  const passes = () =>
    readdirSync(images).flatMap((name) => (/^fuse-/.test(name) ? statSync(join(images, name)).ino : []));
  const working = onSif(machineWith('working'));
  expect((await runSandbox(working, look, options)).image.reference).toBe(sifImage);
  const [first] = passes();
  await runSandbox(working, look, options);
  expect(passes()).toEqual([first]);
  expect((await runSandbox(onSif(machineWith('hanging')), look, options)).progress).toContain('Unpacking');
});

test('where FUSE hangs, an image is pulled as a folder, and not packed first', async () => {
  const target = { ...onSif(machineWith('hanging')), image: `docker-archive:${enginesFolder}/image.tar` };
  const { image, progress } = await runSandbox(target, look, { cacheDirectory: folderFor(user) });
  expect([statSync(image.reference).isDirectory(), progress.includes('Unpacking')]).toEqual([true, false]);
});

test("a folder image that the kernel's overlay cannot take does not hang in fuse-overlayfs", async () => {
  const machine = machineWith('hanging');
  const [first, image, empty] = [folderFor(root), folderFor(root), folderFor(root)];
  // The kernel stacks no third overlay on two.
  const stack = `mount -t overlay none -o lowerdir=${empty}:${folderImage} ${first}
    mount -t overlay none -o lowerdir=${empty}:${first} ${image}; exec "$@"`;
  const prefix = [...machine.asRoot.prefix, 'sh', '-ec', stack, 'sh', ...user.prefix];
  const me = await personOn({ title: '', engine: 'apptainer', image, account: { ...user, prefix } }, finish());
  const { code, output } = await me.start(['-o', 'out', '--check', look, 'Work.']).ended;
  expect([code, machine.processes()], output).toEqual([0, '']);
});

test.each([
  ['kill() is called', 'working', 'SIGUSR2'],
  ['the supervisor gets SIGKILL', 'working', 'SIGKILL'],
  ['the supervisor gets SIGKILL during a trial that hangs', 'hanging', 'SIGKILL'],
] as const)('no FUSE helper is left after %s', async (_, fuse, signal) => {
  const machine = machineWith(fuse);
  const options = { cacheDirectory: folderFor(user), env: { TMPDIR: folderFor(user) } };
  const { driver, firstOutput } = startSandbox(onSif(machine), `${look}; cat`, options);
  if (fuse === 'working') await firstOutput;
  await expect.poll(machine.processes).toContain('squashfuse_ll');
  driver.kill(signal);
  await expect.poll(machine.processes, { timeout: 20_000 }).toBe('');
});

test.each([
  ['closed', 'note', /cannot be opened.*unpacked/s],
  ['hanging', 'note', /gave no answer.*unpacked/s],
  ['working', 'ok', /mounted/],
] as const)('doctor says so where FUSE is %s', async (fuse, level, text) => {
  const machine = machineWith(fuse);
  const launcher = [...machine.asUser.prefix, 'sh', '-c', `shift; exec ${nodeProgram} "$@"`, 'sh'];
  const env = { PATH: user.env.PATH, CODEFLOWER_CACHE: folderFor(user) };
  const me = await newUser([], { command: installedCommand, launcher, env });
  giveTo(user, me.home);
  const { code, stdout } = await me.codeflower(['doctor', '--json', '--engine', 'apptainer']);
  expect(JSON.parse(stdout)).toContainEqual({ check: 'FUSE', level, text: expect.stringMatching(text) });
  expect([code, machine.processes(), me.leftovers()]).toEqual([0, '', []]);
});
