import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, lchownSync, lstatSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

/** What scripts/engines/up.sh made. */
export const enginesFolder = process.env.ENG_DIR ?? join(tmpdir(), 'codeflower-engines');
if (!existsSync(join(enginesFolder, 'stand-in-base.tar'))) {
  throw new Error('These tests need every engine. Run scripts/engines/up.sh as root first.');
}

export const testImage = 'debian:bookworm-slim';
export const sifImage = join(enginesFolder, 'base.sif');
export const folderImage = join(enginesFolder, 'base.dir');
export const nodeProgram = join(enginesFolder, 'bin/node');
/** A supplementary group of the unprivileged user. */
export const labGroup = 4321;

export interface Account {
  uid: number;
  gid: number;
  /** Goes before a command, to run it as this account. */
  prefix: string[];
  env: Record<string, string>;
}

const commonEnvironment = {
  PATH: `/usr/local/bin:/usr/bin:/bin:/usr/sbin:${enginesFolder}/bin`,
  DOCKER_HOST: `unix://${enginesFolder}/docker/docker.sock`,
  CONTAINERS_CONF: `${enginesFolder}/podman/containers.conf`,
};

export const root: Account = {
  uid: 0,
  gid: 0,
  prefix: [],
  env: { ...commonEnvironment, CONTAINERS_STORAGE_CONF: `${enginesFolder}/podman/storage.conf` },
};

function unprivileged(groups: (string | number)[], env: Record<string, string>): Account {
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'cftest'])));
  return {
    uid,
    gid,
    prefix: ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, `--groups=${groups}`],
    env: { ...commonEnvironment, HOME: `${enginesFolder}/home`, XDG_RUNTIME_DIR: `${enginesFolder}/xdg`, ...env },
  };
}

export const user = unprivileged([labGroup], { DOCKER_HOST: `unix://${enginesFolder}/xdg/docker.sock` });
export const dockerGroupUser = unprivileged([labGroup, 'docker'], {});

export interface Setup {
  title: string;
  engine: 'docker' | 'podman' | 'apptainer' | 'bubblewrap';
  account: Account;
  image?: string;
  engineArguments?: string[];
  /** What this machine's cgroups and runtimes let the engine do. */
  enforcesLimits?: boolean;
  dropsGroups?: boolean;
  /** Rootless Docker needs /dev/net/tun for any network, so the test daemon has none. */
  isOffline?: boolean;
}

const docker = { engine: 'docker', image: testImage } as const;
const podman = { engine: 'podman', image: testImage } as const;

export const setups: Setup[] = [
  { title: 'Docker as root', ...docker, account: root, enforcesLimits: true },
  { title: 'Docker as a user', ...docker, account: dockerGroupUser, enforcesLimits: true },
  {
    title: "Docker's command line as a user",
    ...docker,
    account: dockerGroupUser,
    engineArguments: ['--network=host'],
    enforcesLimits: true,
  },
  { title: 'rootless Docker', ...docker, account: user, dropsGroups: true, isOffline: true },
  { title: 'Podman as root', ...podman, account: root, enforcesLimits: true },
  { title: 'rootless Podman', ...podman, account: user, dropsGroups: true },
  { title: 'Apptainer with a .sif as root', engine: 'apptainer', image: sifImage, account: root },
  { title: 'Apptainer with a .sif as a user', engine: 'apptainer', image: sifImage, account: user },
  { title: 'Apptainer with a folder as root', engine: 'apptainer', image: folderImage, account: root },
  { title: 'Apptainer with a folder as a user', engine: 'apptainer', image: folderImage, account: user },
  { title: 'bubblewrap as root', engine: 'bubblewrap', account: root },
  { title: 'bubblewrap as a user', engine: 'bubblewrap', account: user },
];

const folders: string[] = [];
afterAll(() => {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
}, 120_000);

/** A new folder of the account's that everyone can read. It goes when the test file ends. */
export function folderFor(account: Account): string {
  const folder = mkdtempSync(join(tmpdir(), 'codeflower-test-'));
  folders.push(folder);
  chmodSync(folder, 0o755);
  giveTo(account, folder);
  return folder;
}

/** Not `chown -R`, which fails when a running task renames a file under it. */
export function giveTo(account: Account, path: string): void {
  lchownSync(path, account.uid, account.gid);
  for (const name of lstatSync(path).isDirectory() ? readdirSync(path) : []) {
    try {
      giveTo(account, join(path, name));
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }
}

export function runAs(account: Account, command: string[], env: Record<string, string> = {}): string {
  const [program, ...args] = [...account.prefix, ...command];
  return execFileSync(program, args, { env: { ...account.env, ...env }, cwd: '/', encoding: 'utf8', stdio: 'pipe' });
}

/** The containers and processes that have `mark` in their name or command line. */
export function leftovers({ engine, account }: Setup, mark: string): string[] {
  const hasContainers = engine === 'docker' || engine === 'podman';
  const containers = hasContainers ? runAs(account, [engine, 'ps', '--all', '--format={{.Names}}']).split('\n') : [];
  const commands = readdirSync('/proc').flatMap((entry) => {
    try {
      return /^\d+$/.test(entry) ? readFileSync(`/proc/${entry}/cmdline`, 'utf8') : [];
    } catch {
      return [];
    }
  });
  return [...containers, ...commands].filter((text) => text.includes(mark));
}

/** The names of the engine's volumes. */
export function volumes({ engine, account }: Setup): string[] {
  if (engine !== 'docker' && engine !== 'podman') return [];
  return runAs(account, [engine, 'volume', 'ls', '--quiet']).split('\n').filter(Boolean);
}

/** The volumes of one container. Other test files make and remove theirs at the same time. */
export function volumesOf({ engine, account }: Setup, container: string): string[] {
  if (engine !== 'docker' && engine !== 'podman') return [];
  const format = '--format={{range .Mounts}}{{.Name}} {{end}}';
  return runAs(account, [engine, 'inspect', format, container]).split(/\s+/).filter(Boolean);
}
