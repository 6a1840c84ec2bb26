import { execFileSync } from 'node:child_process';
import { onTestFinished } from 'vitest';

/** Mounts exFAT through FUSE until the test ends. It ignores letter case, and gives each spelling an inode of its own. */
export function mountCaselessDisk(folder: string): void {
  const mount = `truncate -s 16M "$1.img"; mkfs.exfat "$1.img"; mkdir "$1"; loop=$(losetup --find --show "$1.img")
    mount.exfat-fuse "$loop" "$1"; losetup --detach "$loop"`;
  execFileSync('sh', ['-ec', mount, 'sh', folder], { stdio: 'pipe', env: { PATH: '/usr/sbin:/usr/bin:/sbin:/bin' } });
  onTestFinished(() => void execFileSync('umount', ['--lazy', folder]));
}
